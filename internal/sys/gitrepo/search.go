package gitrepo

import (
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/turnstate/turnstate/internal/sys/placeholder"
	"github.com/turnstate/turnstate/negotiation"
)

// Made remembers the git folders that commands made, so that what a later command
// leaves in one is put out of force too. The zero Made is ready for concurrent use.
type Made struct{ dirs sync.Map }

// A search looks for what one command has left.
type search struct {
	*Layout
	boundary negotiation.Boundary // nothing is changed that it does not let be written
	since    time.Time
	made     *Made
	seen     map[string]bool
	notes    []string
}

// Disarm puts out of force the hooks and settings that a command has left where
// they could not be denied, and says what it did. The command started at the time
// [Now] gave, after l was surveyed, and under the boundary that [Layout.Guard] gave.
func (l *Layout) Disarm(b negotiation.Boundary, started time.Time, made *Made) (notes []string) {
	s := &search{Layout: l, boundary: b, since: started, made: made, seen: map[string]bool{}}
	s.run(func(string, []fs.DirEntry) {})
	return s.notes
}

// Recover tidies a workspace after the commands that ran under b were cut off.
// It clears their placeholders, returns config files from their shelters, and is
// [Layout.Disarm] for the repositories that were made since the time given.
func Recover(workspace string, b negotiation.Boundary, since time.Time) (notes []string) {
	l := survey(workspace, since)
	for dir := range l.gitDirs {
		restore(dir)
	}
	b, _ = l.Guard(b)
	swept := map[string]bool{}
	for _, e := range b.Deny.Paths {
		for dir := path.Dir(e.Path); !swept[dir] && b.Permits(dir, negotiation.Write); dir = path.Dir(dir) {
			swept[dir] = true
			placeholder.Sweep(dir)
		}
	}
	s := &search{Layout: l, boundary: b, since: since, made: new(Made), seen: map[string]bool{}}
	s.run(func(dir string, entries []fs.DirEntry) { // for the denies of a policy that this start lacks
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Type() == fs.ModeSocket }) {
			placeholder.Sweep(dir)
		}
	})
	return s.notes
}

func (s *search) run(visit func(dir string, entries []fs.DirEntry)) {
	for _, name := range s.unheld {
		s.open(path.Dir(name))
		switch {
		case !present(name):
		case path.Base(name) == "commondir":
			s.setAside(name, "it would make git use other hooks and config")
		default:
			s.config(name, true)
		}
	}
	s.open(s.workspace)
	if s.plain {
		s.gitDir(resolve("", gitDirOf(s.workspace+"/.git")), true)
	}
	if isGitDir(s.workspace) {
		s.gitDir(s.workspace, true)
	}
	s.made.dirs.Range(func(key, _ any) bool {
		if dir := key.(string); !present(dir) {
			s.made.dirs.Delete(dir)
		} else if within(dir, s.workspace) {
			s.gitDir(dir, false)
		}
		return true
	})
	s.walk(visit)
}

// walk goes through the workspace from the top down. To make a repository changes
// the folder that holds it, so changed folders are always entered, which costs no
// more than the command's own work did. Of the others it enters the nearest.
func (s *search) walk(visit func(dir string, entries []fs.DirEntry)) {
	unchanged := 0
	for queue := []string{s.workspace}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		entries, _ := list(dir) // git cannot list it either
		visit(dir, entries)
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
		}
		if has(".git") {
			s.gitDir(resolve("", gitDirOf(dir+"/.git")), false)
		}
		own := has("HEAD") && isGitDir(dir)
		if own {
			s.gitDir(dir, false)
		}
		for _, e := range entries {
			name := path.Join(dir, e.Name())
			if !e.IsDir() || own && dir != s.workspace && e.Name() != "modules" && e.Name() != "worktrees" {
				continue
			}
			changed := s.changed(name)
			if (changed || unchanged < maxUnchanged) && s.boundary.Permits(name, negotiation.Write) {
				queue = append(queue, name)
			}
			if !changed {
				unchanged++
			}
		}
	}
}

func (s *search) changed(name string) bool { return !stampOf(name).changed.Before(s.since) }
func (s *search) born(name string) bool    { return !stampOf(name).born.Before(s.since) }
