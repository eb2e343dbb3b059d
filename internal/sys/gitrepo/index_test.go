package gitrepo

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/turnstate/turnstate/internal/test/testenv"
)

func TestTheIndexIsReadInEachFormat(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Skip(t, "git is not installed")
	}
	for format, hashSize := range map[string]int{"sha1": 20, "sha256": 32} {
		for _, version := range []string{"2", "3", "4"} {
			cmd := exec.Command("sh", "-ec", `git init -q --object-format=$0; mkdir a; echo >a/$(printf %0200d 1); echo >new; git add a
				for path in a/sub b a/0; do git update-index --add --cacheinfo 160000,$(git hash-object new),$path; done
				[ $1 = 2 ] || git add -N new; git update-index --index-version $1`, format, version)
			cmd.Dir = t.TempDir()
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			data, err := os.ReadFile(cmd.Dir + "/.git/index")
			want := []string{"a/0", "a/sub", "b"}
			if got := parseIndex(string(data), hashSize); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, version %s: got %q, %v", format, version, got, err)
			}
			for cut := range data {
				if got := parseIndex(string(data[:cut]), hashSize); !slices.Equal(got, want[:len(got)]) {
					t.Errorf("%s, version %s, cut at %d: got %q", format, version, cut, got)
				}
			}
		}
	}
}
