package environment

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrForbidden means that the caller may not do that.
var ErrForbidden = errors.New("not permitted")

func forbidden(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrForbidden, fmt.Sprintf(format, args...))
}

// An Identity is who acts, as the host has authenticated them. The zero Identity is the single
// user of a host that has no others, who administers and owns everything.
type Identity struct {
	Tenant string // tenants share nothing
	User   string
	Admin  bool // of the tenant
}

func (who Identity) validate() error {
	if who.Tenant == "" && who.User == "" {
		return nil
	}
	return cmp.Or(checkName("the user", who.User), checkName("the tenant", cmp.Or(who.Tenant, "-")))
}

func (who Identity) single() bool { return who.Tenant == "" && who.User == "" }

func (who Identity) administers() bool { return who.Admin || who.single() }

func (who Identity) describe() string {
	if who.single() {
		return "the single user"
	}
	return fmt.Sprintf("the user %q", who.User)
}

func checkName(what, name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) || name != strings.TrimSpace(name) {
		return fmt.Errorf("%s must be 1 to %d bytes of text, with no control character and no space at either end", what, maxName)
	}
	return nil
}

// An ID names an environment.
type ID string

var idForm = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)

// validate does not repeat the id, which may be an address or a key by mistake.
func (id ID) validate() error {
	if !idForm.MatchString(string(id)) {
		return errors.New("an environment's id must be 1 to 128 letters, digits, _ or -")
	}
	return nil
}

// A Secret is a key, a token or a credential. It prints as a mask.
type Secret string

// Format writes the mask.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[masked]") }

// MarshalText returns the mask.
func (s Secret) MarshalText() ([]byte, error) { return fmt.Append(nil, s), nil }

// digest is SHA-256("turnstate " domain " v1" (0 len(part) 0 part)…), in hexadecimal.
func digest(domain string, parts ...string) string {
	h := sha256.New()
	fmt.Fprintf(h, "turnstate %s v1", domain)
	for _, part := range parts {
		fmt.Fprintf(h, "\x00%d\x00%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil))
}
