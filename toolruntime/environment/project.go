package environment

import (
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
)

// Project returns the project that a folder belongs to: the top of its git
// repository, or the folder itself if it is in none. A worktree belongs to the
// repository that lists it.
func Project(dir string) (string, error) {
	dir, err := paths.Resolve("", dir)
	if err != nil {
		return "", fmt.Errorf("the project's folder: %w", err)
	}
	if !paths.IsDir(dir) {
		return "", fmt.Errorf("the project's folder %s is not a folder", dir)
	}
	for top := dir; strings.Contains(top, "/") && top != "/"; top = path.Dir(top) {
		if parent, ok := parentOf(top); ok {
			return parent, nil
		}
		// Not any .git will do: the sandbox puts a placeholder where there is none.
		if pointer(top+"/.git/config") != "" || pointer(top+"/.git") != "" {
			return top, nil
		}
	}
	return dir, nil
}

// parentOf returns the repository of which top is a worktree. A tool can write
// top/.git, so that only says where to look: the proof is the parent's own file,
// PARENT/.git/worktrees/NAME/gitdir, which must point back.
func parentOf(top string) (string, bool) {
	link, ok := strings.CutPrefix(pointer(top+"/.git"), "gitdir: ")
	if !ok {
		return "", false
	}
	entry, err := paths.Resolve(top, link)
	if err != nil || path.Base(path.Dir(entry)) != "worktrees" {
		return "", false
	}
	back, ok := strings.CutSuffix(pointer(entry+"/gitdir"), "/.git")
	if listed, err := paths.Resolve(entry, back); !ok || err != nil || listed != top {
		return "", false
	}
	repository := path.Dir(path.Dir(entry))
	if path.Base(repository) == ".git" {
		return path.Dir(repository), true
	}
	// It may be a bare repository. Any other folder may have a subfolder that is called worktrees.
	return repository, paths.IsDir(repository+"/objects") && pointer(repository+"/HEAD") != ""
}

// pointer returns the start of a regular file, or "", which proves nothing.
func pointer(name string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxPointer))
	if err != nil {
		return ""
	}
	return strings.TrimRight(string(text), "\r\n")
}
