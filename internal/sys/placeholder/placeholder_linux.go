package placeholder

import (
	"errors"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// The modes of placeholders. The sticky bit means nothing on such files, so no
// real one has it.
const (
	// Socket is a socket that nobody listens on. Git passes over it, where an
	// empty file would be committed.
	Socket = unix.S_IFSOCK | unix.S_ISVTX
	// Blank is an empty file, for a path that git reads if it exists.
	Blank = unix.S_IFREG | unix.S_ISVTX | 0o644
)

// lockDelay is how long a launch waits for a folder that another is sweeping.
const lockDelay = 2 * time.Second

// Is reports whether a file is a placeholder.
func Is(stat *unix.Stat_t) bool {
	const kind = unix.S_IFMT | unix.S_ISVTX // the umask may have changed the rest
	return stat.Mode == Socket || stat.Mode&kind == Blank&kind && stat.Size == 0
}

// Holds are the folders whose placeholders one command relies on.
type Holds struct{ folders map[string]*os.File }

// Take makes name a placeholder if it is missing. It lies in the open folder dir.
func (h *Holds) Take(dir int, name string, mode uint32) error {
	if h.folders[path.Dir(name)] == nil {
		fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		folder := os.NewFile(uintptr(fd), path.Dir(name))
		if err := Share(folder); err != nil {
			folder.Close()
			return err
		}
		if h.folders == nil {
			h.folders = map[string]*os.File{}
		}
		h.folders[path.Dir(name)] = folder
	}
	if err := unix.Mknodat(dir, path.Base(name), mode, 0); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

// Release sweeps each folder that no other command holds.
func (h *Holds) Release() {
	for _, folder := range h.folders {
		sweep(folder)
		folder.Close()
	}
}

// Share takes the shared lock on a folder. Closing the folder releases it.
func Share(folder *os.File) error {
	deadline := time.Now().Add(lockDelay)
	for {
		err := unix.Flock(int(folder.Fd()), unix.LOCK_SH|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return os.NewSyscallError("flock", err)
		}
		time.Sleep(time.Millisecond)
	}
}

// TryAlone gives up the caller's lock on a folder, and takes the exclusive one
// if no other command holds any.
func TryAlone(folder *os.File) bool {
	fd := int(folder.Fd())
	return unix.Flock(fd, unix.LOCK_UN) == nil && unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil
}

// Sweep removes the placeholders in a folder, unless a command holds it. What it
// fails to remove is harmless, and the next command tries again.
func Sweep(name string) {
	if folder, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
		sweep(folder)
		folder.Close()
	}
}

func sweep(folder *os.File) {
	if TryAlone(folder) {
		Clear(folder)
	}
}

// Clear removes the placeholders in a folder whose exclusive lock the caller holds.
func Clear(folder *os.File) {
	fd := int(folder.Fd())
	entries, _ := folder.ReadDir(-1)
	for _, entry := range entries {
		var stat unix.Stat_t
		if !entry.IsDir() && unix.Fstatat(fd, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && Is(&stat) {
			_ = unix.Unlinkat(fd, entry.Name(), 0)
		}
	}
}
