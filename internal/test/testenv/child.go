package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// InChild reports whether the top-level test t runs in a process of its own. If
// not, it runs t in one, fails t if that fails, and returns false. It is for a
// test that changes the whole process, as by lowering a resource limit.
func InChild(t *testing.T) bool {
	t.Helper()
	const variable = "TURNSTATE_TEST_IN_CHILD"
	if os.Getenv(variable) == t.Name() {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("the test's own process ended with %v:\n%s", err, out)
	}
	return false
}
