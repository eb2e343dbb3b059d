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
// are on the link and on the folder, and git touches neither. A placeholder holds
// git's lock on the usual name meanwhile, so that a git that looked for a link just
// before there was one fails, and does not replace it.
//
// Each step is atomic and leaves a repository that works, so a crash loses nothing.
// The file moves only under the git folder's exclusive lock, and each command holds
// the shared one, so it never moves under a command's mounts.

// displaced is where a sheltered config goes if its link was replaced.
const displaced = "config.before-replacement"

// A Shelter is one command's hold on the git folders that it can see.
type Shelter struct{ folders []*os.File }

// Shelter is for a command that is about to start under b, the result of [Layout.Guard].
func (l *Layout) Shelter(b negotiation.Boundary) (*Shelter, error) {
	s := new(Shelter)
	for dir, g := range l.gitDirs {
		config := dir + "/config"
		if g.common != dir || !b.Permits(dir, negotiation.Read) || b.Permits(config, negotiation.Write) {
			continue
		}
		folder, err := openFolder(dir)
		if err != nil { // then it is missing, or denied as a whole
			continue
		}
		s.folders = append(s.folders, folder)
		if err := hold(folder, dir == l.Own.Common && b.Permits(dir, negotiation.Write) && b.Permits(config, negotiation.Read)); err != nil {
			s.Release()
			return nil, fmt.Errorf("locking %s: %w", dir, err)
		}
	}
	return s, nil
}

func openFolder(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// sheltered does not go by the folder's name, which the person may have changed.
func sheltered(folder *os.File) bool {
	target := make([]byte, len(paths.SheltersConfig)+1)
	n, err := unix.Readlinkat(int(folder.Fd()), "config", target)
	return err == nil && string(target[:n]) == paths.SheltersConfig
}

// hold takes the shared lock, after moving the config if that is wanted. Another
// command may be putting it back just then, so a failure to be alone is retried.
func hold(folder *os.File, move bool) error {
	for tries := 1; ; tries++ {
		if move && placeholder.TryAlone(folder) {
			enter(folder)
			move = false
		}
		if err := placeholder.Share(folder); err != nil || !move || sheltered(folder) || tries == aloneTries {
			return err
		}
	}
}

// enter moves the config into its shelter, if the file system can exchange two
// names. If it stays where it is, it is still denied.
func enter(folder *os.File) {
	dir := int(folder.Fd())
	var owner, config unix.Stat_t
	if unix.Fstat(dir, &owner) != nil || unix.Fstatat(dir, "config", &config, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	ours := os.Geteuid() == 0 || int(config.Uid) == os.Geteuid() // or it could not be locked in its shelter
	takeLock := func() error { return unix.Mknodat(dir, "config.lock", placeholder.Blank, 0) }
	if config.Mode&unix.S_IFMT != unix.S_IFREG || !ours || lock(dir, takeLock) != nil {
		return
	}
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
	shelter, err := unix.Openat(dir, paths.Shelter, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(shelter)
	// Whoever could change the config must be able to change it there.
	err = errors.Join(
		unix.Fchown(shelter, int(owner.Uid), int(owner.Gid)),
		unix.Fchmod(shelter, owner.Mode&^unix.S_IFMT),
		unix.Symlinkat(paths.SheltersConfig, shelter, "config"),
	)
	if err != nil {
		return err
	}
	return unix.Renameat2(dir, "config", shelter, "config", unix.RENAME_EXCHANGE)
}

// Release is for when the command has ended, or has failed to start.
func (s *Shelter) Release() {
	for _, folder := range s.folders {
		restore(folder)
		folder.Close()
	}
}

// restore tidies a git folder, unless a command still holds it. A supervisor cannot
// sweep there, since its own host holds the folder too.
func restore(folder *os.File) {
	if placeholder.TryAlone(folder) {
		leave(folder)
		placeholder.Clear(folder)
	}
}

// restoreAt is for after a crash.
func restoreAt(gitDir string) {
	if folder, err := openFolder(gitDir); err == nil {
		restore(folder)
		folder.Close()
	}
}

// leave puts the config back. After a failure the link stays and works, and the
// next command tries again.
func leave(folder *os.File) {
	dir := int(folder.Fd())
	shelter, err := unix.Openat(dir, paths.Shelter, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	// The last close frees the folder's block, which can take longer than all the rest.
	defer func() { go unix.Close(shelter) }()
	// Here the lock is a second name for the config, which is cheaper than a new file.
	err = lock(shelter, func() error { return unix.Linkat(shelter, "config", shelter, "config.lock", 0) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return
	}
	var stat unix.Stat_t
	switch {
	case sheltered(folder):
		_ = unix.Renameat(shelter, "config", dir, "config")
	case unix.Fstatat(shelter, "config", &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG:
		_ = unix.Renameat(shelter, "config", dir, displaced)
	default: // the link, which never took the config's place
		_ = unix.Unlinkat(shelter, "config", 0)
	}
	_ = unix.Unlinkat(shelter, "config.lock", 0)
	_ = unix.Unlinkat(dir, paths.Shelter, unix.AT_REMOVEDIR)
}

// lock takes git's own lock on the config in dir, so that no change of the person's
// is under way. One of ours that a crash left counts as taken.
func lock(dir int, take func() error) (err error) {
	for range lockTries {
		if err = take(); !errors.Is(err, fs.ErrExist) {
			return err
		}
		var config, held unix.Stat_t
		if unix.Fstatat(dir, "config.lock", &held, unix.AT_SYMLINK_NOFOLLOW) == nil && (placeholder.Is(&held) || held.Nlink > 1 &&
			unix.Fstatat(dir, "config", &config, unix.AT_SYMLINK_NOFOLLOW) == nil && config.Ino == held.Ino) {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return err
}
