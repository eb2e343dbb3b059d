package confine

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/placeholder"
)

// backstage is where mounts go that no command is to use.
const backstage = "/dev/.sandbox"

// covers are what deny entries are enforced with.
type covers struct {
	file, dir node // open to no command
	pins      node // the top of a stack of mounts
	pinned    map[string]bool
	tmp       bool // whether /tmp is private
}

// newCovers borrows two entries of the supervisor's in /proc. Only a process
// that may trace the supervisor can open them. A file of mode 0 would not do,
// since a command that runs as root overrides permissions.
func newCovers(r *root) (*covers, error) {
	c := &covers{pinned: map[string]bool{}, tmp: r.tmp != nil}
	var errs [3]error
	c.file, errs[0] = open(r.fd, "proc/1/auxv")
	c.dir, errs[1] = open(r.fd, "proc/1/fdinfo")
	c.pins, errs[2] = place(r.fd, backstage, frameFolder)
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
	slices.SortFunc(s.Deny, func(a, b Deny) int { return strings.Compare(a.Path, b.Path) })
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
func (s *supervisor) descend(c *covers, d Deny, dir node, above string) error {
	base, _, _ := strings.Cut(strings.TrimPrefix(d.Path[len(above):], "/"), "/")
	name := path.Join(above, base)
	n, err := open(dir.fd, base)
	if err == nil {
		defer n.close()
	}
	absent := errors.Is(err, unix.ENOENT) || n.placeholder
	// What lies directly in a private /tmp is a mount point, or not the host's.
	private := c.tmp && above == tmpFolder && name != d.Path
	switch {
	case private && (absent || !n.isDir()):
		return nil
	case absent:
		return s.reserve(c, d, dir, name)
	case errors.Is(err, unix.ENAMETOOLONG):
		return nil // nothing can have that name
	case errors.Is(err, unix.EACCES): // the command might open the folder up
		return s.giveUp(d, dir, above, err)
	case err != nil:
		return err
	case name == d.Path && d.Hide:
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
	case mutable(dir) && !private:
		if err := c.pin(name, n); err != nil {
			return err
		}
	}
	return s.descend(c, d, n, name)
}

// reserve stops name, the first missing part of d, from being created in dir.
func (s *supervisor) reserve(c *covers, d Deny, dir node, name string) error {
	if !mutable(dir) {
		return nil
	}
	mode := uint32(placeholder.Socket)
	if d.Blank && name == d.Path {
		mode = placeholder.Blank
	}
	n, err := s.hold(dir, name, mode)
	if err != nil {
		return s.giveUp(d, dir, path.Dir(name), fmt.Errorf("making a placeholder: %w", err))
	}
	defer n.close()
	if !n.placeholder { // it was created just now
		return s.descend(c, d, dir, path.Dir(name))
	}
	if name != d.Path && mutable(n) {
		s.note("%s cannot be created by a command, because it would hold the denied path %s; it must exist before the command starts", name, d.Path)
	}
	return freeze(n)
}

// hold opens name, which lies in dir, making it a placeholder if it is missing.
func (s *supervisor) hold(dir node, name string, mode uint32) (node, error) {
	if err := s.holds.Take(dir.fd, name, mode); err != nil {
		return node{}, err
	}
	s.held = append(s.held, name)
	return open(dir.fd, path.Base(name))
}

// giveUp makes all of dir read-only, when d cannot be covered inside it.
func (s *supervisor) giveUp(d Deny, dir node, name string, cause error) error {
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
