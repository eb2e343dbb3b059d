package confine

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/negotiation"
)

// backstage is a folder that only a capability opens.
const backstage = "/dev/.sandbox"

// covers are what deny entries are enforced with.
type covers struct {
	file, dir node // empty, and open to nobody
	pins      node // the top of a stack of mounts
	pinned    map[string]bool
}

func newCovers(root int) (*covers, error) {
	c := &covers{pinned: map[string]bool{}}
	var errs [5]error
	c.file, errs[0] = place(root, backstage+"/file", false)
	c.dir, errs[1] = place(root, backstage+"/dir", true)
	c.pins, errs[2] = place(root, backstage+"/pins", true)
	errs[3] = unix.Fchmodat(root, backstage[1:]+"/dir", 0, 0)
	errs[4] = unix.Fchmodat(root, backstage[1:], 0, 0)
	return c, errors.Join(errs[:]...)
}

func (c *covers) hide(n node) error {
	if n.isDir() {
		return bind(c.dir, n, readOnly)
	}
	return bind(c.file, n, readOnly)
}

// pin stops a folder from being renamed or removed, by making it a mount point.
// Any view of it in the namespace will do, so the mount goes on one backstage:
// a mount in place would stop files from being renamed into the folder.
func (c *covers) pin(name string, n node) error {
	if c.pinned[name] {
		return nil
	}
	c.pinned[name] = true
	view, err := clone(n, readOnly)
	if err != nil {
		return err
	}
	defer unix.Close(view)
	if err := attach(view, c.pins); err != nil {
		return err
	}
	return bind(c.dir, node{fd: view}, readOnly)
}

// cover enforces the deny entries, parents first, from inside the new root.
func (s *supervisor) cover(c *covers) error {
	top, err := open(unix.AT_FDCWD, "/")
	if err != nil {
		return err
	}
	slices.SortFunc(s.Deny, byPath)
	for _, d := range s.Deny {
		if d.Path == "/" {
			continue // it has already narrowed every grant
		}
		if err := s.descend(c, d, top, "/"); err != nil {
			return fmt.Errorf("denying %s: %w", d.Path, err)
		}
	}
	return nil
}

// descend takes one step from dir, which is at the path above, towards d.
func (s *supervisor) descend(c *covers, d negotiation.Entry, dir node, above string) error {
	base, _, _ := strings.Cut(strings.TrimPrefix(d.Path[len(above):], "/"), "/")
	name := path.Join(above, base)
	n, err := open(dir.fd, base)
	if err == nil {
		defer n.close()
	}
	switch {
	case errors.Is(err, unix.ENOENT) || n.mode == placeholderMode:
		return s.reserve(c, d, dir, name)
	case errors.Is(err, unix.ENAMETOOLONG):
		return nil // nothing can have that name
	case errors.Is(err, unix.EACCES): // the command might open the folder up
		return s.giveUp(d, dir, above, err)
	case err != nil:
		return err
	case name == d.Path && d.Access == negotiation.Read:
		return c.hide(n)
	case name == d.Path:
		return freeze(n)
	case !n.isDir() && !mutable(dir):
		return nil
	case !n.isDir():
		if mutable(n) {
			s.note("%s is read-only, so that it cannot become a folder that holds the denied path %s", name, d.Path)
		}
		return freeze(n)
	case mutable(dir):
		if err := c.pin(name, n); err != nil {
			return err
		}
	}
	return s.descend(c, d, n, name)
}

// reserve stops name, the first missing part of d, from being created in dir.
func (s *supervisor) reserve(c *covers, d negotiation.Entry, dir node, name string) error {
	if !mutable(dir) {
		return nil
	}
	n, err := s.holds.take(dir, name)
	if err != nil {
		return s.giveUp(d, dir, path.Dir(name), fmt.Errorf("making a placeholder: %w", err))
	}
	defer n.close()
	if n.mode != placeholderMode { // it was created just now
		return s.descend(c, d, dir, path.Dir(name))
	}
	if name != d.Path && mutable(n) {
		s.note("%s cannot be created by a command, because it would hold the denied path %s; it must exist before the command starts", name, d.Path)
	}
	return freeze(n)
}

// giveUp makes all of dir read-only, when d cannot be covered inside it.
func (s *supervisor) giveUp(d negotiation.Entry, dir node, name string, cause error) error {
	if name == "/" { // a mount on a process's root hides nothing from it
		return cause
	}
	if mutable(dir) {
		s.note("%s is read-only, because the denied path %s cannot be covered inside it: %v", name, d.Path, cause)
	}
	return freeze(dir)
}

// freeze makes n read-only and keeps it where it is.
func freeze(n node) error {
	if !mutable(n) {
		return nil
	}
	return bind(n, n, readOnly)
}

// mutable reports whether n may lie on a writable mount.
func mutable(n node) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(n.fd, &fs) != nil || fs.Flags&unix.ST_RDONLY == 0
}
