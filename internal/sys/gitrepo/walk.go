package gitrepo

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/turnstate/turnstate/negotiation"
)

type folder struct {
	path    string
	entries []fs.DirEntry
}

func (f folder) has(name string) bool {
	return slices.ContainsFunc(f.entries, func(e fs.DirEntry) bool { return e.Name() == name })
}

func (f folder) hasSocket() bool {
	return slices.ContainsFunc(f.entries, func(e fs.DirEntry) bool { return e.Type() == fs.ModeSocket })
}

func (f folder) isGitDir() bool { return f.has("HEAD") && isGitDir(f.path) }

// walk goes through the writable folders of the workspace and its repositories, from
// the top down. It enters the nearest ones, and with changedToo those beyond that
// have changed, as a folder does when a repository is made in it. That costs no more
// than the command's own work did.
func (w *Watch) walk(changedToo bool, visit func(folder)) {
	queue := slices.Concat([]string{w.workspace}, slices.Sorted(maps.Keys(w.trees)), slices.Sorted(maps.Keys(w.gitDirs)))
	visited, nearest := map[string]bool{}, 0
	for ; len(queue) > 0; queue = queue[1:] {
		f := folder{path: queue[0]}
		if visited[f.path] || !w.boundary.Permits(f.path, negotiation.Write) {
			continue
		}
		visited[f.path] = true
		f.entries = w.entries(f.path)
		visit(f)
		own := f.path != w.workspace && f.isGitDir()
		for _, e := range f.entries {
			name := path.Join(f.path, e.Name())
			switch {
			case !e.IsDir() || own && e.Name() != "modules" && e.Name() != "worktrees":
			case nearest < maxNearest:
				queue, nearest = append(queue, name), nearest+1
			case changedToo && w.changed(name):
				queue = append(queue, name)
			}
		}
	}
}

// entries lists a folder again only if it has changed.
func (w *Watch) entries(dir string) []fs.DirEntry {
	entries, listed := w.listings[dir]
	if !listed || w.changed(dir) {
		entries, _ = list(dir) // git cannot list it either
	}
	if len(w.listings) < maxNearest {
		w.listings[dir] = entries
	}
	return entries
}
