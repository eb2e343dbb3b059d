package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// firstRelease is the commit of the first release.
const firstRelease = "fbf8dfd"

// Released builds the first release's command from the repository's history, and
// returns its path. It skips the test if that history is not there.
func Released(t testing.TB) string {
	t.Helper()
	run := func(dir string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
		}
		return strings.TrimSpace(string(out)), nil
	}
	dir := t.TempDir()
	top, err := run("", "git", "rev-parse", "--show-toplevel")
	if err == nil {
		_, err = run(top, "git", "archive", "-o", filepath.Join(dir, "source.tar"), firstRelease)
	}
	if err != nil {
		Skip(t, "the first release cannot be built without git and a full clone: "+err.Error())
	}
	for _, step := range []string{"tar -xf source.tar", "go build -buildvcs=false -o released ./cmd/turnstate"} {
		if _, err := run(dir, strings.Fields(step)...); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "released")
}
