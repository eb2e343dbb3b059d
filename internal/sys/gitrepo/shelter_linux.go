package gitrepo

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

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
		move := dir == l.Own.Common && b.Permits(dir, negotiation.Write) && b.Permits(config, negotiation.Read)
		if err := hold(folder, move); err != nil {
			s.Release()
			return nil, fmt.Errorf("locking %s: %w", dir, err)
		}
	}
	return s, nil
}

func openFolder(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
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

// Release is for when the command has ended, or has failed to start.
func (s *Shelter) Release() {
	for _, folder := range s.folders {
		restore(folder)
		folder.Close()
	}
}

// steady keeps the commands of every host from moving a git folder's config, until
// release is called. If the folder cannot be held, the caller goes on without that.
func steady(gitDir string) (release func()) {
	folder, err := openFolder(gitDir)
	if err != nil {
		return func() {}
	}
	_ = placeholder.Share(folder)
	return (&Shelter{[]*os.File{folder}}).Release // the last command may end meanwhile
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
