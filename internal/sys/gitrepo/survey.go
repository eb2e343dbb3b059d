package gitrepo

import (
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/turnstate/turnstate/internal/sys/paths"
)

// A Layout is the repositories that a workspace is in or lists, at one moment.
type Layout struct {
	// Own is the repository that git finds from the workspace. It is zero if
	// there is none.
	Own Repository

	workspace string
	taken     time.Time // no later change to a file is stamped before this
	cutoff    time.Time // what was made later is passed over; zero for nothing
	plain     bool      // the workspace has no .git
	personal  []setting
	trees     map[string]Repository
	gitDirs   map[string]*gitDir
	controls  []control
	// unheld are the missing controls where a placeholder would be in the way.
	unheld []string
	// pending are the steps that lead on to other repositories. They wait, since a
	// worktree and its main repository list each other.
	pending []func()
}

// A Repository is three resolved folders, which may coincide.
type Repository struct {
	Top    string // of the working tree
	GitDir string
	Common string // holds the objects, config and hooks that worktrees share
}

type gitDir struct {
	common   string
	settings []setting
}

func (g *gitDir) sets(key string) bool {
	return slices.ContainsFunc(values(g.settings, key), func(value string) bool { return !isFalse(value) })
}

// A control is a path that decides which programs git runs.
type control struct {
	name     string // as git spells it
	linkOnly bool   // only the links on the way to it are controls
	blank    bool   // git reads it as config if it exists
	personal bool   // it belongs to no repository
}

// Survey looks at a resolved workspace. A folder of git's that it may not list is
// a control as a whole, since a command could open it up again.
func Survey(workspace string) *Layout { return survey(workspace, time.Time{}) }

func survey(workspace string, cutoff time.Time) *Layout {
	l := &Layout{workspace: workspace, taken: fileClock(), cutoff: cutoff, trees: map[string]Repository{}, gitDirs: map[string]*gitDir{}}
	for _, file := range personalFiles() {
		l.personal = append(l.personal, l.config(file, true)...)
	}
	l.plain = !l.has(workspace + "/.git")
	for dir, below := workspace, ""; dir != below; dir, below = path.Dir(dir), dir {
		l.tree(dir)
		if isGitDir(dir) && l.has(dir+"/refs") {
			l.gitDir(dir)
		}
		if l.Own.GitDir == "" {
			l.Own = l.trees[dir]
		}
	}
	for ; len(l.pending) > 0; l.pending = l.pending[1:] {
		l.pending[0]()
	}
	if g := l.gitDirs[l.Own.GitDir]; g != nil {
		l.Own.Common = g.common
	}
	return l
}

func (l *Layout) has(name string) bool {
	return present(name) && (l.cutoff.IsZero() || stampOf(name).born.Before(l.cutoff))
}

func (l *Layout) add(c control) { l.controls = append(l.controls, c) }

// config adds a config file and all that it may include, and returns their settings.
func (l *Layout) config(file string, personal bool) []setting {
	add := func(_, name string) bool {
		if personal && !l.has(name) { // a placeholder could take the name of ~/.config
			l.unheld = append(l.unheld, name)
		} else {
			l.add(control{name: name, blank: true, personal: personal})
		}
		return true
	}
	add("", file)
	return load(file, 0, add)
}

// tree adds the working tree whose top is dir, if it is one, and its submodules.
func (l *Layout) tree(dir string) {
	dotGit := path.Join(dir, ".git")
	if _, seen := l.trees[dir]; seen || dir == "" || !l.has(dotGit) {
		return
	}
	l.trees[dir] = Repository{}
	name := gitDirOf(dotGit)
	l.add(control{name: dotGit, linkOnly: name == dotGit})
	if name == "" {
		return
	}
	g := l.gitDir(name)
	r := Repository{Top: dir, GitDir: resolve("", name)}
	l.trees[dir] = r
	l.pending = append(l.pending, func() { l.inside(r, g) })
}

// inside adds what a working tree's settings and files name.
func (l *Layout) inside(r Repository, g *gitDir) {
	dir := r.Top
	l.hooksPaths(dir, g)
	for _, sub := range l.gitlinks(r) {
		l.tree(resolve(dir, "./"+sub))
	}
	text, _ := read(dir + "/.gitmodules") // the git folder lists them too
	modules, _ := parse(text)
	for _, s := range modules {
		if section, _, key := s.parts(); section == "submodule" && key == "path" {
			l.tree(resolve(dir, "./"+s.value))
		}
	}
}

// gitDir adds a git folder, and the worktrees and submodules that it lists.
func (l *Layout) gitDir(name string) *gitDir {
	l.add(control{name: name, linkOnly: true})
	dir := resolve("", name)
	if g := l.gitDirs[dir]; g != nil {
		return g
	}
	g := &gitDir{common: dir}
	if dir == "" {
		return g
	}
	l.gitDirs[dir] = g
	l.list(dir)
	linked := l.has(dir + "/commondir")
	if linked {
		l.add(control{name: dir + "/commondir"})
		l.add(control{name: dir + "/gitdir"})
		common := l.gitDir(pointsTo(dir+"/commondir", ""))
		g.common, g.settings = common.common, slices.Clone(common.settings)
	} else {
		l.unheld = append(l.unheld, dir+"/commondir")
		g.settings = l.config(dir+"/config", false)
		l.hooks(dir + "/hooks")
	}
	if own := dir + "/config.worktree"; g.sets("extensions.worktreeconfig") || l.has(own) {
		g.settings = append(g.settings, l.config(own, false)...)
	} else {
		l.unheld = append(l.unheld, own)
	}
	if g.sets("core.bare") {
		l.hooksPaths(dir, g)
	}
	l.pending = append(l.pending, func() { l.listed(dir, g, linked) })
	return g
}

// listed adds the working trees and the other git folders that dir knows of.
func (l *Layout) listed(dir string, g *gitDir, linked bool) {
	if dotGit := pointsTo(dir+"/gitdir", ""); linked && dotGit != "" {
		l.tree(resolve("", path.Dir(dotGit)))
	}
	if path.Base(dir) == ".git" {
		l.tree(path.Dir(dir))
	}
	for _, top := range values(g.settings, "core.worktree") {
		l.tree(resolve(dir, top))
	}
	for _, e := range l.list(dir + "/worktrees") {
		if worktree := dir + "/worktrees/" + e.Name(); l.has(worktree + "/commondir") {
			l.gitDir(worktree)
		}
	}
	l.modules(dir+"/modules", 0)
}

// modules adds the git folders below dir. A submodule's name may hold slashes.
func (l *Layout) modules(dir string, depth int) {
	for _, e := range l.list(dir) {
		switch name := dir + "/" + e.Name(); {
		case !e.IsDir() || !l.has(name):
		case present(name+"/config") && !paths.IsDir(name+"/config"):
			l.gitDir(name)
		case depth < maxModuleDepth:
			l.modules(name, depth+1)
		}
	}
}

func (l *Layout) list(dir string) []fs.DirEntry {
	entries, err := list(dir)
	if err != nil {
		l.add(control{name: dir})
	}
	return entries
}

func (l *Layout) hooksPaths(base string, g *gitDir) {
	for _, value := range values(slices.Concat(l.personal, g.settings), "core.hookspath") {
		dir := join(base, value)
		if dir == "" {
			continue
		}
		l.hooks(dir)
		if path.Base(dir) == "_" { // Husky's, whose hooks only run their namesakes above
			l.hooks(path.Dir(dir))
		}
	}
}

// hooks adds a folder of hooks, and the scripts that they are links to.
func (l *Layout) hooks(dir string) {
	if resolved := resolve("", dir); resolved != "" && within(l.workspace, resolved) { // the whole of it cannot be read-only
		for _, hook := range hookNames {
			l.add(control{name: dir + "/" + hook})
		}
		return
	}
	l.add(control{name: dir})
	for _, e := range l.list(dir) {
		if e.Type() == fs.ModeSymlink {
			l.add(control{name: dir + "/" + e.Name()})
		}
	}
}
