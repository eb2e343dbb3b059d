package sandbox

import (
	"io/fs"
	"os"
	"slices"

	"github.com/turnstate/turnstate/internal/sys/confine"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

func readable(name string) negotiation.Entry {
	return negotiation.Entry{Path: name, Access: negotiation.Read, Scope: negotiation.Subtree}
}

// links returns those of the host's links on the way to these absolute names that
// lead to a granted path, or to a folder above one or above another such link. Only
// granted paths exist for a command, so a link reaches nothing more, wherever it has
// come to point.
func links(b negotiation.Boundary, names []string) (useful []confine.Link) {
	var found []confine.Link
	seen := map[string]bool{}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		_, trail, _ := paths.Follow("", name) // one that leads nowhere has no trail
		for _, link := range trail {
			if target, err := paths.Resolve("", link); err == nil && !seen[link] && !hidden(b, link) {
				seen[link], found = true, append(found, confine.Link{Path: link, Target: target})
			}
		}
	}
	shown := slices.Clone(b.Allow.Paths)
	for before := -1; before != len(useful); {
		before = len(useful)
		found = slices.DeleteFunc(found, func(l confine.Link) bool {
			below := func(e negotiation.Entry) bool { return e.Within(l.Target) }
			if !b.Permits(l.Target, negotiation.Read) && !slices.ContainsFunc(shown, below) {
				return false
			}
			useful, shown = append(useful, l), append(shown, readable(l.Path))
			return true
		})
	}
	return useful
}

func hidden(b negotiation.Boundary, name string) bool {
	verdict, _ := b.Judge(negotiation.Expansion{Paths: []negotiation.Entry{readable(name)}})
	return verdict == negotiation.Conflict
}

// topLinks returns the links in the host's root, such as /bin.
func topLinks() (names []string) {
	entries, _ := os.ReadDir("/") // without them, a command says what it cannot find
	for _, e := range entries {
		if e.Type() == fs.ModeSymlink {
			names = append(names, "/"+e.Name())
		}
	}
	return names
}

// imply lets the command read what a name of the host's leads to, unless a command
// could have chosen that, by changing a link on the way.
func (l *launch) imply(name string) {
	resolved, trail, err := paths.Follow("", name)
	if err != nil || slices.ContainsFunc(trail, func(link string) bool { return l.boundary.Permits(link, negotiation.Write) }) {
		return
	}
	if _, err := os.Lstat(resolved); err == nil && resolved != "/" {
		l.names = append(l.names, name)
		l.boundary = l.boundary.Grant(negotiation.Expansion{Paths: []negotiation.Entry{readable(resolved)}}, negotiation.Allow)
	}
}
