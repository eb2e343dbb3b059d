//go:build unix

package safeopen

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// tree makes real/f, and links to both.
func tree(t *testing.T) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = errors.Join(os.Mkdir(top+"/real", 0o755), os.WriteFile(top+"/real/f", []byte("real"), 0o644),
			os.Symlink("real", top+"/link"), os.Symlink("f", top+"/real/link"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestNoLinkIsFollowed(t *testing.T) {
	top := tree(t)
	for name, want := range map[string]error{
		"/real/f": nil, "/link/f": ErrLink, "/real/link": ErrLink, "/real": ErrFolder, "/real/f/g": ErrNotFolder,
		"/none/f": fs.ErrNotExist, "/real/../real/f": fs.ErrInvalid,
	} {
		folder, base := Split(top + name)
		dir, err := OpenDir(folder, nil)
		if err == nil {
			var f *os.File
			if f, err = dir.Open(base, os.O_RDONLY); err == nil {
				f.Close()
			}
			dir.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestAnOpenFolderIsNotRedirected(t *testing.T) {
	top := tree(t)
	dir, err := OpenDir(top+"/real", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if err := errors.Join(os.Rename(top+"/real", top+"/moved"), os.Symlink(".", top+"/real"), os.WriteFile(top+"/f", []byte("other"), 0o644)); err != nil {
		t.Fatal(err)
	}
	f, err := dir.Open("f", os.O_RDONLY)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got, err := io.ReadAll(f); string(got) != "real" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := dir.Create("link", 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating through a link: %v", err)
	}
}

func TestOnlyPermittedFoldersAreMade(t *testing.T) {
	top := tree(t)
	_, err := OpenDir(top+"/yes/no", func(folder string) bool { return folder == top+"/yes" })
	if entries, listErr := os.ReadDir(top + "/yes"); !errors.Is(err, fs.ErrNotExist) || listErr != nil || len(entries) > 0 {
		t.Errorf("got %v, and the folder holds %v (%v)", err, entries, listErr)
	}
}
