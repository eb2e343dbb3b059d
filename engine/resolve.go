package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

// ResolvePath returns a path as the engine judges it: absolute, clean, with
// forward slashes, and with symbolic links followed as far as it exists. A
// relative path starts at the workspace, and "~" is the home folder. Use it
// before [negotiation.Boundary.Permits].
func ResolvePath(workspace, name string) (string, error) {
	resolved, _, err := follow(workspace, name)
	return resolved, as(ErrInvalid, err)
}

// follow is [ResolvePath] that also returns the links on the way.
func follow(workspace, name string) (resolved string, links []string, _ error) {
	if workspace == "" && isRelative(name) {
		return "", nil, fmt.Errorf("the path %.300q is relative, and there is no workspace; give an absolute one", name)
	}
	return paths.Follow(workspace, name)
}

func isRelative(name string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(name), "/")
	return first != "" && first != "~" && !filepath.IsAbs(name)
}

// resolve returns x with each path and host spelled as it will be judged.
func resolve(workspace string, x negotiation.Expansion) (_ negotiation.Expansion, err error) {
	x = copyExpansion(x)
	for i := range x.Paths {
		var links []string
		if x.Paths[i].Path, links, err = follow(workspace, x.Paths[i].Path); err != nil {
			return negotiation.Expansion{}, fmt.Errorf("paths[%d]: %w", i, err)
		}
		for _, link := range links {
			if !slices.Contains(x.Links, link) {
				x.Links = append(x.Links, link)
			}
		}
	}
	for i := range x.Hosts {
		if x.Hosts[i], err = negotiation.ParseHost(string(x.Hosts[i])); err != nil {
			return negotiation.Expansion{}, fmt.Errorf("hosts[%d]: %w", i, err)
		}
	}
	return x, nil
}

// resolveNeed resolves what a call, a request or a grant declares, and checks its form.
func resolveNeed(workspace string, x negotiation.Expansion) (negotiation.Expansion, error) {
	x, err := resolve(workspace, x)
	if err != nil {
		return x, err
	}
	if slices.ContainsFunc(x.Actions, isTool) {
		return x, errors.New("a tool cannot be granted or asked for as an action; call it, and its call is approved if need be")
	}
	return x, x.Validate()
}

func isTool(a negotiation.Action) bool {
	_, ok := a.Tool()
	return ok
}

// checkFolders refuses a need that names a folder as one exact file, unless b
// covers it anyway. Such a grant could not be enforced: opening a folder to a
// command opens all that is in it.
func checkFolders(b negotiation.Boundary, x negotiation.Expansion) error {
	for i, e := range x.Paths {
		if e.Scope == negotiation.Exact && !b.Permits(e.Path, e.Access) && paths.IsDir(e.Path) {
			return fmt.Errorf(`paths[%d]: %s is a folder, so its scope must be "subtree"`, i, e.Path)
		}
	}
	return nil
}

// asWritten returns x's paths with no link followed.
func asWritten(workspace string, x negotiation.Expansion) (negotiation.Expansion, error) {
	written := slices.Clone(x.Paths)
	for i, e := range written {
		name, err := paths.Absolute(workspace, e.Path)
		if err != nil {
			return negotiation.Expansion{}, fmt.Errorf("paths[%d]: %w", i, err)
		}
		written[i].Path = filepath.ToSlash(filepath.Clean(name))
	}
	return negotiation.Expansion{Paths: written}, nil
}
