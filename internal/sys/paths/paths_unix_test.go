//go:build unix

package paths

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func tree(t *testing.T) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = errors.Join(os.MkdirAll(top+"/a/b", 0o755), os.WriteFile(top+"/a/f", nil, 0o644), os.Symlink("a/b", top+"/deep"),
			os.Symlink(top+"/a", top+"/a/b/abs"), os.Symlink("..", top+"/a/up"), os.Symlink("a/new", top+"/dangling"), os.Symlink("loop", top+"/loop"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestResolve(t *testing.T) {
	top := tree(t)
	t.Setenv("HOME", top+"/deep")
	for name, want := range map[string]string{
		".": "", "a//./b/": "/a/b", top + "/a": "/a", "deep/..": "/a", "deep/abs/f": "/a/f", "dangling/x": "/a/new/x",
		"none/../deep": "/a/b", "a/f/x": "/a/f/x", "~": "/a/b", "~/../f": "/a/f", "~other": "/~other", "a/~": "/a/~",
	} {
		if got, err := Resolve(top, name); got != top+want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, top+want)
		}
	}
	if got, err := Resolve(top, "/../.."); got != "/" {
		t.Errorf("above the root: got %q, %v", got, err)
	}
	t.Chdir(top)
	if got, err := Resolve("deep", "x"); got != top+"/a/b/x" {
		t.Errorf("from a relative base: got %q, %v", got, err)
	}
	for name, want := range map[string]string{"": "empty", "a\x00": "NUL", "loop": "too many levels", strings.Repeat("/", maxPath+1): "over the limit"} {
		if got, err := Resolve(top, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.9q: got %q, %v; want %q", name, got, err, want)
		}
	}
}

// A resolved path resolves to itself, and is the file that the kernel finds.
func TestResolveAgreesWithTheKernel(t *testing.T) {
	top, r := tree(t), rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "a", "b", "f", "deep", "abs", "up", "dangling", "..", ".", ""}
	found := 0
	for range 3000 {
		name := "."
		for range r.IntN(6) {
			name += "/" + parts[r.IntN(len(parts))]
		}
		got, err := Resolve(top, name)
		if again, _ := Resolve(top, got); err != nil || again != got || filepath.Clean(got) != got {
			t.Fatalf("%s: got %q (%v), and then %q", name, got, err, again)
		}
		if want, err := os.Stat(top + "/" + name); err == nil {
			found++
			if info, err := os.Lstat(got); err != nil || !os.SameFile(info, want) {
				t.Fatalf("%s: %s is another file (%v)", name, got, err)
			}
		}
	}
	if found < 500 {
		t.Errorf("only %d of the paths exist", found)
	}
}

func TestMakePrivate(t *testing.T) {
	top := tree(t)
	if err := errors.Join(os.Chmod(top+"/a", 0o777), MakePrivate(top+"/mine/x"), MakePrivate(top+"/mine/x"), os.Symlink("mine", top+"/alias")); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(top + "/mine/x"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	for _, parent := range []string{"/a", "/alias"} {
		if err := MakePrivate(top + parent + "/y"); err == nil || IsDir(top+parent+"/y") {
			t.Errorf("%s was taken for private: %v", parent, err)
		}
	}
}
