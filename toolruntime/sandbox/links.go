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

// links returns the host's links that these absolute names pass through, for each
// name that ends at a granted path or above one. Only granted paths exist for a
// command, so a link reaches nothing more, wherever it has come to point.
func links(b negotiation.Boundary, names []string) (list []confine.Link) {
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		resolved, trail, err := paths.Follow("", name)
		above := func(e negotiation.Entry) bool { return e.Within(resolved) }
		if err != nil || trail == nil || !b.Permits(resolved, negotiation.Read) && !slices.ContainsFunc(b.Allow.Paths, above) {
			continue
		}
		for _, link := range trail {
			target, _, err := paths.Follow("", link)
			if l := (confine.Link{Path: link, Target: target}); err == nil && !slices.Contains(list, l) && !hidden(b, link) {
				list = append(list, l)
			}
		}
	}
	return list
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
