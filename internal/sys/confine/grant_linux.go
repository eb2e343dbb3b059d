package confine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/negotiation"
)

// devices are open to every command.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// A node is an open place in the file system. Mounts and rules are made from
// its descriptor, so a later change to the path cannot redirect them.
type node struct {
	fd   int
	mode uint32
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
	return node{fd, stat.Mode}, err
}

// A grant is an allow entry that the kernel can express.
type grant struct {
	node
	path  string
	write bool
}

func byPath(a, b negotiation.Entry) int { return strings.Compare(a.Path, b.Path) }

// openGrants returns the grants, parents first, less what a deny entry takes
// away whole and what another grant covers.
func (s *supervisor) openGrants() (grants []grant, err error) {
	allow := slices.Concat(s.Allow, s.implied())
	slices.SortStableFunc(allow, byPath)
	denies := negotiation.Boundary{Mode: negotiation.Bypass, Deny: negotiation.Expansion{Paths: s.Deny}}
	for _, e := range allow {
		write := e.Access == negotiation.Write && denies.Permits(e.Path, negotiation.Write)
		covered := slices.ContainsFunc(grants, func(g grant) bool { return e.Within(g.path) && (g.write || !write) })
		if covered || !denies.Permits(e.Path, negotiation.Read) {
			continue
		}
		switch n, err := open(unix.AT_FDCWD, e.Path); {
		case e.Within("/proc") || e.Path == "/dev":
			s.note("%s is not granted: a command cannot be given the host's processes or devices", e.Path)
		case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || n.mode == placeholderMode:
			s.note("%s is not granted: it does not exist; create it first, or ask for the folder that holds it", e.Path)
		case errors.Is(err, unix.ELOOP) || n.isLink():
			s.note("%s is not granted: it now leads through a symbolic link; ask for the link's target", e.Path)
		case errors.Is(err, unix.EACCES):
			s.note("%s is not granted: its owner's permissions forbid it", e.Path)
		case err != nil:
			return nil, fmt.Errorf("opening %s: %w", e.Path, err)
		case n.isDir() && e.Scope != negotiation.Subtree:
			s.note("%s is not granted: it is a folder, and the entry is exact; ask for its subtree", e.Path)
		default:
			grants = append(grants, grant{n, e.Path, write})
		}
	}
	return grants, nil
}

// implied returns what the command must read to do what it was granted.
func (s *supervisor) implied() (entries []negotiation.Entry) {
	add := func(name, suffix string) {
		if target, err := resolve(name); err == nil && strings.HasSuffix(target, suffix) {
			entries = append(entries, negotiation.Entry{Path: target, Access: negotiation.Read, Scope: negotiation.Subtree})
		}
	}
	if s.Network {
		add("/etc/resolv.conf", "resolv.conf") // often a link into /run
	}
	if s.Self && dynamic() {
		for _, name := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"} {
			add(name, "")
		}
	}
	return entries
}

// resolve is filepath.EvalSymlinks, whose package is initialised late.
func resolve(name string) (string, error) {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
}

// dynamic reports whether this executable may need a loader.
func dynamic() bool {
	const loaderAddress = 7 // AT_BASE
	vector, err := unix.Auxv()
	return err != nil || slices.ContainsFunc(vector, func(pair [2]uintptr) bool { return pair[0] == loaderAddress && pair[1] != 0 })
}
