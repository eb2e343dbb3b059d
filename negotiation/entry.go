package negotiation

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"
)

// Access is what may be done to a path.
type Access string

// In an allow entry Write includes Read. In a deny entry Read hides the path,
// and Write leaves it readable.
const (
	Read  Access = "read"
	Write Access = "write"
)

// Scope is how far an entry reaches.
type Scope string

// Exact is one file. Subtree is a path and everything below it.
const (
	Exact   Scope = "exact"
	Subtree Scope = "subtree"
)

// An Entry allows or denies access to a path.
type Entry struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
	Scope  Scope  `json:"scope"`
}

// Within reports whether e's path is dir or lies below it.
func (e Entry) Within(dir string) bool { return within(e.Path, dir) }

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(dir, "/"))
}

// covers reports whether allowing e allows all of need.
func (e Entry) covers(need Entry) bool {
	if e.Access != Write && need.Access != Read {
		return false
	}
	if e.Scope == Subtree {
		return need.Within(e.Path)
	}
	return need.Scope == Exact && need.Path == e.Path
}

// forbids reports whether need lies inside the deny entry e. A deny reaches
// below its path whatever its scope, or it could be made a folder and filled.
func (e Entry) forbids(need Entry, foldCase bool) bool {
	if e.Access == Write && need.Access == Read {
		return false
	}
	if foldCase {
		return within(fold(need.Path), fold(e.Path))
	}
	return need.Within(e.Path)
}

func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }

func (e Entry) validate() error {
	switch {
	case e.Access != Read && e.Access != Write:
		return errors.New(`access must be "read" or "write"`)
	case e.Scope != Exact && e.Scope != Subtree:
		return errors.New(`scope must be "exact" or "subtree"`)
	}
	if err := checkText("the path", e.Path, maxPath); err != nil {
		return err
	}
	if !isClean(e.Path) {
		return errors.New("the path must be absolute and clean")
	}
	return nil
}

// isClean reports whether name is absolute, with no ".", ".." or extra slash.
func isClean(name string) bool {
	if len(name) > 2 && name[1] == ':' && name[0] != '/' { // a Windows drive
		name = name[2:]
	}
	return path.IsAbs(name) && path.Clean(name) == name
}

// An Action is an effect that is neither a file nor the network, such as
// "deploy" on "production". Both parts are matched exactly.
type Action struct {
	Name     string `json:"name"`
	Resource string `json:"resource"`
}

func (a Action) validate() error {
	if strings.TrimSpace(a.Name) == "" {
		return errors.New("the name is empty")
	}
	if err := checkText("the name", a.Name, maxName); err != nil {
		return err
	}
	return checkText("the resource", a.Resource, maxPath)
}

func checkText(what, text string, limit int) error {
	switch {
	case len(text) > limit:
		return fmt.Errorf("%s is %d bytes, over the limit of %d", what, len(text), limit)
	case !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s must be UTF-8 with no NUL", what)
	}
	return nil
}
