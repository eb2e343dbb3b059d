package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// isolate enters a root that holds only the grants, with the denied paths covered.
func (s *supervisor) isolate(grants []grant, rules ruleset) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	r, err := newRoot(grants)
	if err != nil {
		return fmt.Errorf("making the root: %w", err)
	}
	if err := r.furnish(rules); err != nil {
		return err
	}
	for _, g := range grants {
		if g.path == "/" {
			continue
		}
		if err := r.show(g.node, g.path, g.attr()); err != nil {
			return err
		}
	}
	c, err := newCovers(r.fd)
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
	if g.write {
		return writable
	}
	return readOnly
}

// A root is the file tree that the command will see.
type root struct {
	fd     int
	from   node  // the host's root, if that is granted
	frames []int // mounts that only hold others, and end up read-only
}

func newRoot(grants []grant) (r root, err error) {
	var attr uint64
	for _, g := range grants {
		if g.path == "/" {
			r.from, attr = g.node, g.attr()
		}
	}
	if r.from.isDir() {
		r.fd, err = clone(r.from, attr)
	} else {
		r.fd, err = fresh("tmpfs", writable, "mode=111")
		r.frames = []int{r.fd}
	}
	if err != nil {
		return r, err
	}
	return r, os.NewSyscallError("move_mount", unix.MoveMount(r.fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func (r *root) show(n node, name string, attr uint64) error {
	at, err := place(r.fd, name, n.isDir())
	if err == nil {
		defer at.close()
		err = bind(n, at, attr)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", name, err)
	}
	return nil
}

// furnish adds a private /proc and /dev.
func (r *root) furnish(rules ruleset) error {
	for _, m := range []struct {
		name, kind string
		attr       int
		rights     rights
		options    []string
	}{
		// Root needs no capability to write to /proc/sys. The supervisor is
		// hidden, since its entry would show the host's network.
		{"/proc", "proc", readOnly, readRights, []string{"hidepid=ptraceable"}},
		{"/dev", "tmpfs", writable, unix.LANDLOCK_ACCESS_FS_READ_DIR, []string{"mode=755"}},
		{"/dev/shm", "tmpfs", writable, writeRights, []string{"mode=1777"}},
		{"/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID, writeRights, []string{"ptmxmode=666"}},
	} {
		mount, err := fresh(m.kind, m.attr, m.options...)
		if err != nil {
			return fmt.Errorf("mounting %s: %w", m.name, err)
		}
		at, err := place(r.fd, m.name, true)
		if err == nil {
			err = errors.Join(attach(mount, at), rules.allow(node{mount, unix.S_IFDIR}, m.rights))
		}
		if err != nil {
			return fmt.Errorf("mounting %s: %w", m.name, err)
		}
		if m.name == "/dev" {
			r.frames = append(r.frames, mount)
		}
	}
	for _, name := range devices {
		n, err := open(unix.AT_FDCWD, name)
		if err == nil {
			err = r.show(n, name, device)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// enter adds the usual links, and leaves the host's tree for good.
func (r *root) enter() error {
	links := map[string]string{"dev/fd": "/proc/self/fd", "dev/ptmx": "pts/ptmx",
		"dev/stdin": "fd/0", "dev/stdout": "fd/1", "dev/stderr": "fd/2"}
	top, err := os.ReadDir("/")
	if err != nil {
		return err
	}
	for _, entry := range top { // such as /bin, for /usr/bin
		if entry.Type() == fs.ModeSymlink && !r.from.isDir() {
			if links[entry.Name()], err = os.Readlink("/" + entry.Name()); err != nil {
				return err
			}
		}
	}
	for name, target := range links {
		err = errors.Join(err, os.NewSyscallError("symlink", unix.Symlinkat(target, r.fd, name)))
	}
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
