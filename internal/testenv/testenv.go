// Package testenv tells tests what to do when the machine lacks something.
package testenv

import (
	"os"
	"testing"
)

// Skip skips a test that this machine cannot run. In CI, which must be able to
// run them all, it fails instead.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must run every test, but %s", why)
	}
	t.Skip(why)
}
