package postgres_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/requestlog/postgres"
)

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://db/agents":                                "postgres://db/agents",
		"postgresql://u:hunter2@a:1,[::1]:2/d?schema=s":       "postgresql://u@a:1,[::1]:2/d?schema=s",
		"postgres://u:hun#ter:2@db":                           "postgres://u@db",
		"postgres://[::1]:2?password=hunter2":                 "postgres://[::1]:2",
		"postgres:///d?a=1&%70assword=hunter2&passfile=f":     "postgres:///d?a=1&passfile=f",
		"postgres://db/d?sslpassword=hun&ter2&sslmode=prefer": "postgres://db/d?sslmode=prefer",
		"postgres://u:hun/ter2@db/d":                          "postgres://",
		"postgres://u:hun@ter2@db/d":                          "postgres://",
		"postgres://db?password=hun@ter2":                     "postgres://",
		"postgres://u:hunter2/d":                              "postgres://",
		"host=db password=hunter2":                            "postgres://",
	} {
		equal(t, address, postgres.Redact(address), want)
	}
}

func TestBadURLIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	p := newProxy(t, "postgres://127.0.0.1:0")
	p.down.Store(true)
	u, err := url.Parse(p.URL)
	is(t, err, nil)
	for address, want := range map[string]string{
		"postgres://u:hunter2@HOST/d?sslmode=disable":        "failed to connect",
		"postgres://HOST/d?password=hunter2&sslmode=disable": "failed to connect",
		"postgres://u:hunter2@HOST/d?sslmode=perhaps":        "sslmode is invalid",
		"postgres://u:hunter2%zz@HOST/d":                     "% as %25",
		"postgres://HOST/d?password=x&hunter2":               "& as %26",
		"postgres://u:1/hunter2@HOST/d":                      "ambiguous",
		"postgres://u:x@hunter2@HOST/d":                      "ambiguous",
		"postgres://u:hunter2/d":                             "not a number",
		"password=hunter2":                                   "must have the form",
		"postgres://u:hunter2@HOST/d?lease=10":               "lease is not a duration",
		"postgres://u:hunter2@HOST/d?lease=1ms":              "under the limit",
		"postgres://u:hunter2@HOST/d?timeout=1s":             "differ on the timeout",
		"postgres://u:hunter2@HOST/d?schema=":                "schema is empty",
		"postgres://u:hunter2@HOST/d?schema=" + long64:       "at most 63 bytes",
	} {
		_, err := postgres.Open(t.Context(), strings.Replace(address, "HOST", u.Host, 1), postgres.Config{Timeout: time.Minute})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
		for ; err != nil; err = errors.Unwrap(err) {
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: the password is in %v", address, err)
			}
		}
	}
}

var long64 = strings.Repeat("s", 64)

func TestURLCarriesTheLease(t *testing.T) {
	t.Parallel()
	equal(t, "the lease", open(t, testpg.With(t, testpg.URL(t), "lease", "90s"), postgres.Config{}).Info().Lease, 90*time.Second)
}
