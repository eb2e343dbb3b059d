package gitrepo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
)

func (s *search) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// gitDir disarms a git folder that was not protected. With fresh it is known to
// be the command's work, whatever its age.
//
// In an older repository the person's own settings cannot be told from the
// command's, so a changed config is only reported.
func (s *search) gitDir(dir string, fresh bool) {
	if dir == "" || s.seen[dir] || s.gitDirs[dir] != nil || !s.boundary.Permits(dir, negotiation.Write) {
		return
	}
	s.seen[dir] = true
	known := fresh
	fresh = fresh || slices.ContainsFunc([]string{dir, dir + "/objects", dir + "/refs"}, s.born)
	_, ours := s.made.dirs.Load(dir)
	if fresh {
		ours = true
		s.made.dirs.Store(dir, true)
	}
	touched := func(name string) bool { return present(name) && (fresh || s.changed(name)) }
	if touched(dir) {
		s.open(dir)
	}
	for _, name := range []string{dir + "/config", dir + "/config.worktree"} {
		if touched(name) {
			s.config(name, ours)
		}
	}
	hooks := dir + "/hooks"
	if info, err := os.Lstat(hooks); err == nil && info.Mode().Type() == fs.ModeSymlink {
		if touched(hooks) {
			s.setAside(hooks, "it leads to hooks that a command can write")
		}
	} else {
		all := ours && touched(hooks)
		if touched(hooks) {
			s.open(hooks)
		}
		for _, hook := range hookNames {
			if name := hooks + "/" + hook; touched(name) || all && present(name) {
				s.setAside(name, "it is a hook")
			}
		}
	}
	s.gitDir(resolve("", pointsTo(dir+"/commondir", "")), known)
}

// config comments out the settings that run a program, or with !ours names them.
func (s *search) config(name string, ours bool) {
	if resolve("", name) == name {
		name = paths.Actual(name) // a later command may have sheltered it
	}
	info, err := os.Lstat(name)
	if err != nil || info.IsDir() {
		return
	}
	text, err := read(name)
	settings, sound := parse(text)
	if ours && (err != nil || !sound || !info.Mode().IsRegular() || stampOf(name).shared) {
		s.setAside(name, "it is not a plain config file that can be checked")
		return
	}
	var keys []string
	for _, setting := range slices.Backward(settings) {
		// A working tree elsewhere would let a checkout write anywhere.
		astray := setting.key == "core.worktree" && !within(resolve(path.Dir(name), setting.value), s.workspace)
		if setting.runsProgram() || astray {
			keys = append(keys, setting.key)
			text = setting.disable(text)
		}
	}
	slices.Sort(keys)
	listed := strings.Join(slices.Compact(keys), ", ")
	switch {
	case listed == "":
	case !ours:
		s.note("%s was changed while the command ran, and can make the user's own git run a program through %.500s; tell the user to check it", name, listed)
	case s.rewrite(name, text, info.Mode().Perm()) != nil:
		s.setAside(name, "it has settings that run a program")
	default:
		s.note("%s had settings that would make the user's own git run a program, so they were disabled by commenting them out: %.500s", name, listed)
	}
}

func (s *search) rewrite(name, text string, perm fs.FileMode) error {
	if !s.boundary.Permits(name, negotiation.Write) {
		return fs.ErrPermission
	}
	return inFolder(name, func(dir *safeopen.Dir, base string) error { return dir.Put(base, []byte(text), perm) })
}

// setAside renames a file, so that git no longer finds it and nothing is lost.
func (s *search) setAside(name, why string) {
	if !s.boundary.Permits(name, negotiation.Write) {
		return // then it is not a command's
	}
	suffix := ".disabled-" + strings.ToLower(rand.Text()[:6]) // a command could block a name that it can guess
	err := inFolder(name, func(dir *safeopen.Dir, base string) error { return dir.Rename(base, base+suffix) })
	switch {
	case errors.Is(err, fs.ErrNotExist): // the end of another command has dealt with it
	case err != nil:
		s.note("%s could make the user's own git run a program, and could not be disabled (%v); tell the user to remove it before running git", name, err)
	default:
		s.note("%s could make the user's own git run a program, since %s, so it was disabled by renaming it to %s", name, why, path.Base(name)+suffix)
	}
}

// inFolder follows no link, since another command may still be running.
func inFolder(name string, do func(dir *safeopen.Dir, base string) error) error {
	folder, base := safeopen.Split(name)
	dir, err := safeopen.OpenDir(folder, nil)
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(dir, base)
}

// open gives a folder's owner back the permissions that the command took away,
// which would keep its files from being renamed.
func (s *search) open(dir string) {
	const all = 0o700
	info, err := os.Lstat(dir)
	if err == nil && info.IsDir() && info.Mode()&all != all && s.changed(dir) && s.boundary.Permits(dir, negotiation.Write) {
		_ = os.Chmod(dir, info.Mode()|all) // setAside reports what follows from a failure
	}
}
