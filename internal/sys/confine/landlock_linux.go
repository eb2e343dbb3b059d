package confine

import (
	"errors"
	"os"
	"path"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rights is a set of Landlock's rights to files.
type rights uint64

const (
	readRights  rights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeRights rights = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1 // every right up to that one
	fileRights  rights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// LandlockABI returns the kernel's version of Landlock, or zero.
func LandlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// A ruleset is a Landlock policy in the making. The zero ruleset does nothing.
type ruleset struct {
	fd      uintptr
	handled rights
}

func newRuleset(abi int) (ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(writeRights)}
	if abi < ABIAlone {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= ABISignals {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= ABISockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX // never granted
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	return ruleset{fd, rights(attr.Handled_access_fs)}, syscallError("landlock_create_ruleset", errno)
}

// ruleset returns the rules that every command gets.
func (s *supervisor) ruleset() (ruleset, error) {
	if s.Level == Namespaces && s.ABI < abiRefer {
		return ruleset{}, nil
	}
	r, err := newRuleset(s.ABI)
	if err != nil {
		return r, err
	}
	for _, name := range devices {
		err = errors.Join(err, r.allowPath(name, writeRights))
	}
	if s.Self {
		err = errors.Join(err, r.allowPath(selfPath, readRights))
	}
	return r, err
}

// landlockAlone adds the grants to r, for a command that has no root of its own.
func (s *supervisor) landlockAlone(r ruleset) error {
	return s.eachGrant(func(g grant) error {
		if !g.Write {
			return r.allowAround(g, s.Deny)
		}
		for _, d := range s.Deny {
			if within(d.Path, g.Path) {
				s.note("%s is denied, but Landlock alone cannot protect it inside a writable folder", d.Path)
			}
		}
		return r.allow(g.node, writeRights)
	})
}

func (r ruleset) allow(n node, granted rights) error {
	if r.handled == 0 {
		return nil
	}
	if !n.isDir() {
		granted &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(granted & r.handled), Parent_fd: int32(n.fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	return syscallError("landlock_add_rule", errno)
}

// allowPath follows links, so it is only for names that no command controls.
func (r ruleset) allowPath(name string, granted rights) error {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return &os.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	return r.allow(node{fd: fd, mode: stat.Mode}, granted)
}

// allowAround lets g be read except for the hidden paths in it. A rule cannot
// subtract, so it grants their siblings one by one.
func (r ruleset) allowAround(g grant, deny []Deny) error {
	inside := slices.DeleteFunc(slices.Clone(deny), func(d Deny) bool {
		return !d.Hide || !within(d.Path, g.Path)
	})
	switch {
	case g.isLink() || slices.ContainsFunc(inside, func(d Deny) bool { return d.Path == g.Path }):
		return nil
	case len(inside) == 0 || !g.isDir():
		return r.allow(g.node, readRights)
	}
	err := r.allow(g.node, unix.LANDLOCK_ACCESS_FS_READ_DIR)
	entries, _ := os.ReadDir(g.Path) // what cannot be listed or opened is not granted
	for _, entry := range entries {
		if n, failure := open(g.fd, entry.Name()); failure == nil {
			err = errors.Join(err, r.allowAround(grant{n, Grant{Path: path.Join(g.Path, entry.Name())}}, inside))
			n.close()
		}
	}
	return err
}

func (r ruleset) enforce() error {
	if r.handled == 0 {
		return nil
	}
	_, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0)
	return syscallError("landlock_restrict_self", errno)
}

func syscallError(name string, errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(name, errno)
}
