package confine

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A mount needs something to cover, so a missing denied path is held by a
// placeholder on the host while a command runs. It is a socket that nobody
// listens on: git passes over it, where an empty file would be committed and an
// empty .git folder would be taken for a repository. No real socket has this
// mode, so one that a power cut left is swept by the next command.
const placeholderMode = unix.S_IFSOCK | unix.S_ISVTX

// holds are the placeholders that one command relies on. Removing one would
// uncover it for every command, so each holds a shared lock on the folder, and
// the last to leave sweeps it.
type holds struct {
	folders map[string]*os.File
	names   []string
}

// take opens name, which lies in dir, making it a placeholder if it is missing.
func (h *holds) take(dir node, name string) (node, error) {
	if err := h.lock(dir, path.Dir(name)); err != nil {
		return node{}, err
	}
	if err := unix.Mknodat(dir.fd, path.Base(name), placeholderMode, 0); err != nil && !errors.Is(err, unix.EEXIST) {
		return node{}, err
	}
	h.names = append(h.names, name)
	return open(dir.fd, path.Base(name))
}

func (h *holds) lock(dir node, name string) error {
	if h.folders[name] != nil {
		return nil
	}
	fd, err := unix.Openat(dir.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if h.folders == nil {
		h.folders = map[string]*os.File{}
	}
	h.folders[name] = os.NewFile(uintptr(fd), name)
	for deadline := time.Now().Add(lockDelay); ; time.Sleep(time.Millisecond) {
		if err := unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return os.NewSyscallError("flock", err)
		}
	}
}

// release is for when no process of the command is left. What it fails to
// remove is harmless, and the next command tries again.
func (h *holds) release() {
	for _, name := range h.names {
		_ = unix.Unmount(name, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	for _, folder := range h.folders {
		fd := int(folder.Fd())
		if unix.Flock(fd, unix.LOCK_UN) == nil && unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
			entries, _ := folder.ReadDir(-1)
			for _, entry := range entries {
				var stat unix.Stat_t
				if entry.Type() == fs.ModeSocket && unix.Fstatat(fd, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode == placeholderMode {
					_ = unix.Unlinkat(fd, entry.Name(), 0)
				}
			}
		}
		folder.Close()
	}
}
