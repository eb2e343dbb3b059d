package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Config says which log to open, and how. The zero Config suits a host: it
// writes, and creates the log if there is none.
type Config struct {
	// Schema holds the log's tables. Empty means "turnstate".
	Schema string
	// Lease is how long this host may be silent before others take it for dead
	// and may take over its turns. Zero means 10 seconds.
	Lease time.Duration
	// Timeout is how long a call keeps trying to reach the database. Settling a
	// commit in doubt may take as long again. Zero means 10 seconds.
	Timeout time.Duration
	// ReadOnly never creates or changes anything.
	ReadOnly bool
	// MustExist writes to a log, but never creates one.
	MustExist bool
}

// complete fills in the defaults.
func (c Config) complete() (Config, error) {
	c.Schema, c.Lease, c.Timeout = cmp.Or(c.Schema, "turnstate"), cmp.Or(c.Lease, defaultLease), cmp.Or(c.Timeout, defaultTimeout)
	switch {
	case len(c.Schema) > maxSchema || !utf8.ValidString(c.Schema) || strings.ContainsRune(c.Schema, 0):
		return c, fmt.Errorf("the schema's name must be text of at most %d bytes", maxSchema)
	case c.Lease < minLease:
		return c, fmt.Errorf("the lease is %s, under the limit of %s", c.Lease, minLease)
	case c.Timeout < 0:
		return c, fmt.Errorf("the timeout is %s; give a positive one", c.Timeout)
	}
	return c, nil
}

// parse reads a URL, and moves the parameters that are ours into c.
func (c *Config) parse(address string) (*pgxpool.Config, error) {
	shown, err := redact(address)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.ParseConfig(address)
	if err != nil { // which may quote the password, so find the fault again without it
		if _, err := pgxpool.ParseConfig(shown); err != nil {
			return nil, err
		}
		return nil, errors.New("the URL's password or one of its parameters is malformed; " + encodingHint)
	}
	params := pool.ConnConfig.RuntimeParams
	return pool, errors.Join(
		take(params, "schema", &c.Schema, func(name string) (string, error) { return name, nil }),
		take(params, "lease", &c.Lease, time.ParseDuration),
		take(params, "timeout", &c.Timeout, time.ParseDuration),
	)
}

func take[T comparable](params map[string]string, name string, field *T, parse func(string) (T, error)) error {
	text, given := params[name]
	if !given {
		return nil
	}
	delete(params, name)
	var zero T
	switch value, err := parse(text); {
	case err != nil:
		return fmt.Errorf("the URL's %s is not a duration such as 10s", name)
	case value == zero:
		return fmt.Errorf("the URL's %s is empty or zero; leave it out for the default", name)
	case *field != zero && *field != value:
		return fmt.Errorf("the URL and the Config differ on the %s; give it once", name)
	default:
		*field = value
		return nil
	}
}

const encodingHint = "in a name or password, write @ as %40, / as %2F, ? as %3F, & as %26 and % as %25"

// Redact returns a URL without its passwords, for display. Of one in which they
// cannot be told from the rest, it returns only the scheme.
func Redact(url string) string {
	shown, err := redact(url)
	if err != nil {
		return "postgres://"
	}
	return shown
}

// redact splits a URL as libpq does, which is not as net/url does.
func redact(address string) (string, error) {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok || scheme != "postgres" && scheme != "postgresql" {
		return "", errors.New("the URL must have the form postgres://USER@HOST:PORT/DATABASE")
	}
	shown := scheme + "://"
	if userinfo, after, ok := strings.Cut(rest, "@"); ok {
		// Part of a password would be taken for the host, and so be in errors.
		if strings.ContainsAny(userinfo, "/?") || strings.Contains(after, "@") {
			return "", errors.New("the URL is ambiguous; " + encodingHint)
		}
		user, _, _ := strings.Cut(userinfo, ":")
		shown, rest = shown+user+"@", after
	} else if host, _, _ := strings.Cut(rest, "/"); !portsAreNumbers(host) {
		return "", errors.New("the URL's port is not a number; the form is postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	place, query, _ := strings.Cut(rest, "?")
	params := slices.DeleteFunc(strings.Split(query, "&"), func(param string) bool {
		name, _, ok := strings.Cut(param, "=")
		name, err := url.PathUnescape(name)
		name = strings.ToLower(name)
		return !ok || err != nil || strings.Contains(name, "pass") && name != "passfile" || strings.Contains(name, "secret")
	})
	if len(params) == 0 {
		return shown + place, nil
	}
	return shown + place + "?" + strings.Join(params, "&"), nil
}

// portsAreNumbers tells HOST:PORT from a USER:PASSWORD whose host was left out.
func portsAreNumbers(hosts string) bool {
	hosts, _, _ = strings.Cut(hosts, "?")
	for host := range strings.SplitSeq(hosts, ",") {
		_, port, _ := strings.Cut(host[strings.LastIndex(host, "]")+1:], ":")
		if strings.Trim(port, "0123456789") != "" {
			return false
		}
	}
	return true
}
