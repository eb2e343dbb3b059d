package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/placeholder"
)

const (
	// displaced is where a sheltered config goes if its link was replaced.
	displaced = "config.before-replacement"
	// retired is the name of a shelter between the config's return and its removal.
	retired = paths.Shelter + ".old"
)

func openIn(dir int, name string) (int, error) {
	return unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// sheltered does not go by the folder's name, which the person may have changed.
func sheltered(folder *os.File) bool {
	target := make([]byte, len(paths.SheltersConfig)+1)
	n, err := unix.Readlinkat(int(folder.Fd()), "config", target)
	return err == nil && string(target[:n]) == paths.SheltersConfig
}

// enter moves the config into its shelter, if the file system can exchange two
// names. If it stays where it is, it is still denied.
func enter(folder *os.File) {
	dir := int(folder.Fd())
	var owner, config unix.Stat_t
	if unix.Fstat(dir, &owner) != nil || unix.Fstatat(dir, "config", &config, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	if config.Mode&unix.S_IFMT != unix.S_IFREG || lock(dir) != nil {
		return
	}
	leave(folder) // a crash may have left a shelter that is not in use
	if unix.Mkdirat(dir, paths.Shelter, 0o700) == nil {
		if exchange(dir, &owner) == nil {
			return
		}
		leave(folder)
	}
	_ = unix.Unlinkat(dir, "config.lock", 0) // if it stays, it is swept
}

// exchange puts a link in the config's place, and the config in the new shelter. It
// follows no link, since a command that began before the repository may be running.
func exchange(dir int, owner *unix.Stat_t) error {
	shelter, err := openIn(dir, paths.Shelter)
	if err != nil {
		return err
	}
	defer unix.Close(shelter)
	// Whoever could change the config should be able to change it there. If the
	// shelter cannot be given away, the others must at least read it.
	mode := owner.Mode &^ unix.S_IFMT
	if unix.Fchown(shelter, int(owner.Uid), int(owner.Gid)) != nil {
		mode = 0o755
	}
	err = errors.Join(unix.Fchmod(shelter, mode), unix.Symlinkat(paths.SheltersConfig, shelter, "config"))
	if err != nil {
		return err
	}
	return unix.Renameat2(dir, "config", shelter, "config", unix.RENAME_EXCHANGE)
}

// leave puts the config back. After a failure the link stays and works, and the
// next command tries again.
func leave(folder *os.File) {
	dir := int(folder.Fd())
	discard(dir, retired)
	shelter, err := openIn(dir, paths.Shelter)
	if err != nil {
		return
	}
	// The last close frees the folder's block, which can take longer than all the rest.
	defer func() { go unix.Close(shelter) }()
	if lock(shelter) != nil {
		return
	}
	var stat unix.Stat_t
	switch {
	case sheltered(folder):
		err = unix.Renameat(shelter, "config", dir, "config")
	case unix.Fstatat(shelter, "config", &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG:
		err = unix.Renameat(shelter, "config", dir, displaced)
	default: // the link, which never took the config's place
		_ = unix.Unlinkat(shelter, "config", 0)
	}
	// The shelter loses its name while it is still locked. Otherwise a git that had
	// already followed the link could save its change there, where nothing reads it.
	if err == nil && unix.Renameat(dir, paths.Shelter, dir, retired) == nil {
		discard(dir, retired)
	} else {
		discard(dir, paths.Shelter)
	}
}

// discard unlocks the shelter with this name, and removes it if it is then empty.
func discard(dir int, name string) {
	if shelter, err := openIn(dir, name); err == nil {
		_ = unix.Unlinkat(shelter, "config.lock", 0)
		_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		unix.Close(shelter)
	}
}

// lock takes git's own lock on the config in dir, so that no change of the person's
// is under way. One of ours that a crash left counts as taken.
func lock(dir int) (err error) {
	for range lockTries {
		err = unix.Mknodat(dir, "config.lock", placeholder.Blank, 0)
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		var held unix.Stat_t
		if unix.Fstatat(dir, "config.lock", &held, unix.AT_SYMLINK_NOFOLLOW) == nil && placeholder.Is(&held) {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return err
}
