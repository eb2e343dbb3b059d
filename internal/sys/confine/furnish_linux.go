package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

var deviceLinks = []Link{
	{"/dev/fd", "/proc/self/fd"}, {"/dev/ptmx", "pts/ptmx"}, {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
}

// furnish adds a private /proc and /dev.
func (r *root) furnish(rules ruleset) error {
	times, err := procTimes()
	if err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	for _, m := range []struct {
		name, kind string
		attr       int
		rights     rights
		options    []string
	}{
		// Root needs no capability to write to /proc/sys. The supervisor is
		// hidden, since its entry would show the host's network.
		{"/proc", "proc", readOnly | times, readRights, []string{"hidepid=ptraceable"}},
		{"/dev", "tmpfs", writable, unix.LANDLOCK_ACCESS_FS_READ_DIR, []string{"mode=755"}},
		{"/dev/shm", "tmpfs", writable, writeRights, []string{"mode=1777"}},
		{"/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID, writeRights, []string{"ptmxmode=666"}},
	} {
		mount, err := fresh(m.kind, m.attr, m.options...)
		if err == nil {
			err = errors.Join(r.mount(mount, m.name), rules.allow(node{fd: mount, mode: unix.S_IFDIR}, m.rights))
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
			n.close()
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// mount attaches a folder at name.
func (r *root) mount(mount int, name string) error {
	at, err := place(r.fd, name, frameFolder)
	if err != nil {
		return err
	}
	defer at.close()
	return attach(mount, at)
}
