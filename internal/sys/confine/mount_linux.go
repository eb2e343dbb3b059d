package confine

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Attributes of mounts.
const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
	// A device can be written on a read-only mount; its mode cannot be changed.
	device = readOnly &^ unix.MOUNT_ATTR_NODEV
)

// fresh returns a new file system, not yet attached. Options are key=value.
func fresh(kind string, attr int, options ...string) (int, error) {
	fs, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, os.NewSyscallError("fsopen", err)
	}
	defer unix.Close(fs)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		err = errors.Join(err, unix.FsconfigSetString(fs, key, value))
	}
	if err := errors.Join(err, unix.FsconfigCreate(fs)); err != nil {
		return -1, os.NewSyscallError("fsconfig", err)
	}
	fd, err := unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attr)
	return fd, os.NewSyscallError("fsmount", err)
}

// clone returns a second view of n and the mounts below it, not yet attached.
func clone(n node, attr uint64) (int, error) {
	fd, err := unix.OpenTree(n.fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, os.NewSyscallError("open_tree", err)
	}
	err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attr})
	return fd, os.NewSyscallError("mount_setattr", err)
}

func attach(mount int, at node) error {
	return os.NewSyscallError("move_mount", unix.MoveMount(mount, "", at.fd, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

// bind shows from in place of at.
func bind(from, at node, attr uint64) error {
	mount, err := clone(from, attr)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return attach(mount, at)
}

// seal makes one mount read-only, and not those below it.
func seal(mount int) error {
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}))
}

// The modes of what is made only to be mounted on.
const (
	frameFolder = unix.S_IFDIR | 0o555
	frameFile   = unix.S_IFREG
)

// place opens name below root, following no link. If it is missing it is made
// with this mode, as are the folders above it.
func place(root int, name string, mode uint32) (node, error) {
	name = strings.TrimPrefix(name, "/")
	n, err := open(root, "./"+name)
	if !errors.Is(err, unix.ENOENT) {
		return n, err
	}
	cut := strings.LastIndexByte(name, '/') + 1
	parent, err := place(root, strings.TrimSuffix(name[:cut], "/"), mode&^unix.S_IFMT|frameFolder)
	if err != nil {
		return node{}, err
	}
	defer parent.close()
	if mode&unix.S_IFMT == unix.S_IFDIR {
		err = unix.Mkdirat(parent.fd, name[cut:], mode&^unix.S_IFMT)
	} else {
		err = unix.Mknodat(parent.fd, name[cut:], mode, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) { // another command may have been quicker
		return node{}, err
	}
	return open(parent.fd, name[cut:])
}

// procTimes returns the attributes for access times that the host's /proc has.
// In a user namespace the kernel refuses a new /proc that has any others.
func procTimes() (attr int, err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs("/proc", &fs); err != nil {
		return 0, os.NewSyscallError("statfs", err)
	}
	switch {
	case fs.Flags&unix.ST_NOATIME != 0:
		attr = unix.MOUNT_ATTR_NOATIME
	case fs.Flags&unix.ST_RELATIME == 0:
		attr = unix.MOUNT_ATTR_STRICTATIME
	}
	if fs.Flags&unix.ST_NODIRATIME != 0 {
		attr |= unix.MOUNT_ATTR_NODIRATIME
	}
	return attr, nil
}
