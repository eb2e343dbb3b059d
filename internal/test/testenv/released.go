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
	// Go's cache does not serve source in a new folder, so the build skips the optimiser.
	build := []string{"go", "build", "-buildvcs=false", "-gcflags=./...=-N -l -dwarf=false", "-ldflags=-s", "-o", "released", "./cmd/turnstate"}
	for _, step := range [][]string{{"tar", "-xf", "source.tar"}, build} {
		if _, err := run(dir, step...); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "released")
}
