package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/placeholder"
	"github.com/turnstate/turnstate/negotiation"
)

// Git changes its config by renaming a new file over it, and the kernel then drops
// any mount on that name, in every namespace. The file would be open to a running
// command until the supervisor noticed, and the command would have to be killed.
//
// But git follows a link before it renames. So while commands run, the config
// lies in a folder of its own, its shelter, and a link takes its place. The mounts
// are on the link and on the folder, and git touches neither.
//
// Each step is atomic and leaves a repository that works, so a crash loses nothing.
// The file moves only under the git folder's exclusive lock, and each command holds
// the shared one, so it never moves under a command's mounts.

// displaced is where a sheltered config goes if its link was replaced.
const displaced = "config.before-replacement"

// Shelter prepares the git folders that b lets a command write, where b is the
// result of [Layout.Guard]. Call release once the command has ended.
func (l *Layout) Shelter(b negotiation.Boundary) (release func(), _ error) {
	var folders []*os.File
	release = func() {
		for _, folder := range folders {
			leave(folder)
			folder.Close()
			placeholder.Sweep(folder.Name()) // which the supervisor could not while this lock was held
		}
	}
	for dir, g := range l.gitDirs {
		config := dir + "/config"
		if g.common != dir || !b.Permits(dir, negotiation.Read) || b.Permits(config, negotiation.Write) {
			continue
		}
		folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil { // then it is missing, or denied as a whole
			continue
		}
		folders = append(folders, folder)
		if dir == l.Own.Common && b.Permits(dir, negotiation.Write) && b.Permits(config, negotiation.Read) {
			enter(folder)
		}
		if err := placeholder.Share(folder); err != nil {
			release()
			return nil, fmt.Errorf("locking %s: %w", dir, err)
		}
	}
	return release, nil
}

// enter moves the config into its shelter, if the file system can exchange two
// names. If it stays where it is, it is still denied.
func enter(folder *os.File) {
	dir := int(folder.Fd())
	var owner, config unix.Stat_t
	if !placeholder.TryAlone(folder) || unix.Fstat(dir, &owner) != nil ||
		unix.Fstatat(dir, "config", &config, unix.AT_SYMLINK_NOFOLLOW) != nil || config.Mode&unix.S_IFMT != unix.S_IFREG ||
		os.Geteuid() != 0 && int(config.Uid) != os.Geteuid() || // or we could not take its lock
		unix.Mkdirat(dir, paths.Shelter, 0o700) != nil {
		return
	}
	// Whoever could change the config must be able to change it there.
	err := errors.Join(
		unix.Fchownat(dir, paths.Shelter, int(owner.Uid), int(owner.Gid), unix.AT_SYMLINK_NOFOLLOW),
		unix.Fchmodat(dir, paths.Shelter, owner.Mode&^unix.S_IFMT, 0),
		unix.Symlinkat(paths.SheltersConfig, dir, paths.SheltersConfig),
	)
	if err != nil || unix.Renameat2(dir, "config", dir, paths.SheltersConfig, unix.RENAME_EXCHANGE) != nil {
		leave(folder)
	}
}

// leave puts the config back, unless a command still runs. After a failure the
// link stays and works, and the next command tries again.
func leave(folder *os.File) {
	dir := int(folder.Fd())
	if !placeholder.TryAlone(folder) {
		return
	}
	shelter, err := unix.Openat(dir, paths.Shelter, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	// The last close frees the folder's block, which can take longer than all the rest.
	defer func() { go unix.Close(shelter) }() //nolint:errcheck // it was only a path
	if !lock(shelter) {
		return
	}
	var stat unix.Stat_t
	switch config := folder.Name() + "/config"; {
	case paths.Actual(config) != config:
		_ = unix.Renameat(shelter, "config", dir, "config")
	case unix.Fstatat(shelter, "config", &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG:
		_ = unix.Renameat(shelter, "config", dir, displaced)
	default: // the link, which never took the config's place
		_ = unix.Unlinkat(shelter, "config", 0)
	}
	_ = unix.Unlinkat(shelter, "config.lock", 0)
	_ = unix.Unlinkat(dir, paths.Shelter, unix.AT_REMOVEDIR)
}

// lock takes git's own lock on a sheltered config, so that no change of the
// person's is under way. It is a second name for the config, so one that a crash
// left is known.
func lock(shelter int) bool {
	for range restoreTries {
		err := unix.Linkat(shelter, "config", shelter, "config.lock", 0)
		if !errors.Is(err, fs.ErrExist) {
			return err == nil || errors.Is(err, fs.ErrNotExist)
		}
		var config, lock unix.Stat_t
		err = errors.Join(unix.Fstatat(shelter, "config", &config, unix.AT_SYMLINK_NOFOLLOW), unix.Fstatat(shelter, "config.lock", &lock, unix.AT_SYMLINK_NOFOLLOW))
		if err == nil && config.Ino == lock.Ino {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// restore is for after a crash.
func restore(gitDir string) {
	if folder, err := os.OpenFile(gitDir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		leave(folder)
		folder.Close()
	}
}
