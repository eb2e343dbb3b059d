package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// isolate enters a root that holds only the grants, with the denied paths covered.
func (s *supervisor) isolate(rules ruleset) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	r, err := s.newRoot(rules)
	if err != nil {
		return fmt.Errorf("making the root: %w", err)
	}
	if err := r.furnish(rules); err != nil {
		return err
	}
	if err := s.mountTmp(r, rules); err != nil {
		return fmt.Errorf("mounting %s: %w", tmpFolder, err)
	}
	err = s.eachGrant(func(g grant) error {
		err := rules.allow(g.node, g.rights())
		if err == nil && g.Path != "/" {
			err = r.show(g.node, g.Path, g.attr())
		}
		r.shown = append(r.shown, g.Path)
		return err
	})
	if err != nil {
		return err
	}
	for _, l := range slices.Concat(deviceLinks, s.Links) {
		if err := r.link(l); err != nil {
			return fmt.Errorf("making the link %s: %w", l.Path, err)
		}
	}
	c, err := newCovers(r)
	if err != nil {
		return fmt.Errorf("making the covers: %w", err)
	}
	if err := r.enter(); err != nil {
		return fmt.Errorf("entering the root: %w", err)
	}
	if err := s.cover(c); err != nil {
		return err
	}
	if s.mounts, err = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return fmt.Errorf("watching the mounts: %w", err)
	}
	return nil
}

func (g grant) attr() uint64 {
	if g.Write {
		return writable
	}
	return readOnly
}

func (g grant) rights() rights {
	if g.Write {
		return writeRights
	}
	return readRights
}

// A root is the file tree that the command will see.
type root struct {
	fd     int
	frames []int    // mounts that only hold others, and end up read-only
	shown  []string // the paths of the grants
	tmp    *tmp     // nil unless /tmp is private
}

// granted returns how much of a whole folder the spec grants.
func (s *supervisor) granted(name string) (read, write bool) {
	for _, g := range s.Allow {
		if g.Subtree && within(name, g.Path) {
			read, write = true, write || g.Write
		}
	}
	return read, write
}

// newRoot mounts the host's root if that is granted, and otherwise an empty one.
// Paths go on leading into the host's tree until [root.enter].
func (s *supervisor) newRoot(rules ruleset) (r *root, err error) {
	r = new(root)
	if read, write := s.granted("/"); read {
		g := grant{Grant: Grant{Write: write}}
		if g.node, err = open(unix.AT_FDCWD, "/"); err == nil {
			r.fd, err = clone(g.node, g.attr())
		}
	} else if r.fd, err = r.frame(); err == nil {
		// Only what is granted exists, so every folder may be listed.
		err = rules.allow(node{fd: r.fd, mode: unix.S_IFDIR}, unix.LANDLOCK_ACCESS_FS_READ_DIR)
	}
	if err != nil {
		return nil, err
	}
	return r, os.NewSyscallError("move_mount", unix.MoveMount(r.fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func (r *root) frame() (int, error) {
	mount, err := fresh("tmpfs", writable, "mode=555")
	r.frames = append(r.frames, mount)
	return mount, err
}

// place opens name in the root, making it if it is missing.
func (r *root) place(name string, mode uint32) (node, error) {
	if r.tmp != nil && within(name, tmpFolder) {
		return r.tmp.place(r, name, mode)
	}
	return place(r.fd, name, mode)
}

func (r *root) show(n node, name string, attr uint64) error {
	mode := uint32(frameFile)
	if n.isDir() {
		mode = frameFolder
	}
	at, err := r.place(name, mode)
	if err == nil {
		defer at.close()
		err = bind(n, at, attr)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", name, err)
	}
	return nil
}

// link makes l, unless a grant shows the host's own or its name is taken.
func (r *root) link(l Link) error {
	hosts := slices.ContainsFunc(r.shown, func(dir string) bool { return within(l.Path, dir) })
	if within(l.Path, "/proc") || hosts && !slices.Contains(deviceLinks, l) {
		return nil
	}
	parent, err := r.place(path.Dir(l.Path), frameFolder)
	if err != nil {
		return err
	}
	defer parent.close()
	if r.tmp != nil && path.Dir(l.Path) == tmpFolder {
		r.tmp.dropStale(l)
	}
	if err := unix.Symlinkat(l.Target, parent.fd, path.Base(l.Path)); !errors.Is(err, unix.EEXIST) {
		return os.NewSyscallError("symlink", err)
	}
	return nil
}

// enter leaves the host's tree for good.
func (r *root) enter() (err error) {
	for _, mount := range r.frames {
		err = errors.Join(err, seal(mount))
	}
	if err := errors.Join(err, unix.Fchdir(r.fd)); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH))
}
