package confine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/placeholder"
)

// devices are open to every command.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// A node is an open place in the file system. Mounts and rules are made from
// its descriptor, so a later change to the path cannot redirect them.
type node struct {
	fd          int
	mode        uint32
	placeholder bool
}

func (n node) isDir() bool  { return n.mode&unix.S_IFMT == unix.S_IFDIR }
func (n node) isLink() bool { return n.mode&unix.S_IFMT == unix.S_IFLNK }
func (n node) close()       { unix.Close(n.fd) }

// open follows no link. One at the end of name is itself opened; one before
// that is ELOOP.
func open(dir int, name string) (node, error) {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return node{}, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	return node{fd, stat.Mode, placeholder.Is(&stat)}, err
}

// A grant is a [Grant] that is open.
type grant struct {
	node
	Grant
}

// within reports whether name is dir or lies below it.
func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// eachGrant calls use with each grant, parents first, less those that another
// covers. Only one is open at a time, so their number is not bounded by the limit
// on descriptors.
func (s *supervisor) eachGrant(use func(grant) error) error {
	slices.SortStableFunc(s.Allow, func(a, b Grant) int { return strings.Compare(a.Path, b.Path) })
	var used []Grant
	for _, e := range s.Allow {
		if slices.ContainsFunc(used, func(g Grant) bool { return within(e.Path, g.Path) && (g.Write || !e.Write) }) {
			continue
		}
		n, err := s.openGrant(e)
		if why, ok := errors.AsType[notGranted](err); ok {
			s.note("%s is not granted: %s", e.Path, why)
			continue
		}
		if err != nil {
			return fmt.Errorf("opening %s: %w", e.Path, err)
		}
		err = use(grant{n, e})
		n.close()
		if err != nil {
			return err
		}
		used = append(used, e)
	}
	return nil
}

// notGranted says why the kernel cannot express an allow entry.
type notGranted string

func (why notGranted) Error() string { return string(why) }

const (
	missing     notGranted = "it does not exist; create it first, or ask for the folder that holds it"
	throughLink notGranted = "it now leads through a symbolic link; ask for the link's target"
)

// openGrant opens e's path. A missing folder that may be written is made first,
// since a mount needs something to show. The working folder never is: if that is
// gone, the command must not start.
func (s *supervisor) openGrant(e Grant) (node, error) {
	if within(e.Path, "/proc") || e.Path == "/dev" {
		return node{}, notGranted("a command cannot be given the host's processes or devices")
	}
	n, err := open(unix.AT_FDCWD, e.Path)
	if errors.Is(err, unix.ENOENT) && e.Write && e.Subtree && !within(s.Dir, e.Path) {
		if n, err = s.makeFolder(e.Path); err != nil {
			return node{}, notGranted("it does not exist, and cannot be made: " + err.Error())
		}
	}
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return node{}, missing
	case errors.Is(err, unix.ELOOP):
		return node{}, throughLink
	case errors.Is(err, unix.EACCES):
		return node{}, notGranted("its owner's permissions forbid it")
	case err != nil:
		return node{}, err
	case n.placeholder:
		err = missing
	case n.isLink():
		err = throughLink
	case n.isDir() && !e.Subtree:
		err = notGranted("it is a folder, and the entry is exact; ask for its subtree")
	default:
		return n, nil
	}
	n.close()
	return node{}, err
}

func (s *supervisor) makeFolder(name string) (node, error) {
	top, err := open(unix.AT_FDCWD, "/")
	if err != nil {
		return node{}, err
	}
	defer top.close()
	n, err := place(top.fd, name, unix.S_IFDIR|0o777)
	if err == nil {
		s.note("%s did not exist, so it was made as an empty folder before the command started", name)
	}
	return n, err
}

// Dynamic reports whether this executable may need a loader.
func Dynamic() bool {
	const loaderAddress = 7 // AT_BASE
	vector, err := unix.Auxv()
	return err != nil || slices.ContainsFunc(vector, func(pair [2]uintptr) bool { return pair[0] == loaderAddress && pair[1] != 0 })
}
