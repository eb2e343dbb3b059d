package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/placeholder"
)

const tmpFolder = "/tmp"

// A tmp is a private /tmp. The grants that lie in the host's /tmp are mounted
// inside it. The folders that lead to them are read-only frames, so a write beside
// such a grant fails as it does anywhere else, and does not silently go astray.
type tmp struct {
	node
	framed []string // the names in it that hold a frame
	hold   func(dir node, name string, mode uint32) (node, error)
}

// mountTmp gives the command a private /tmp, unless it was granted the host's.
func (s *supervisor) mountTmp(r *root, rules ruleset) error {
	if hosts, _ := s.granted(tmpFolder); hosts || s.Self {
		return nil
	}
	mount, err := s.lastingTmp()
	if err != nil && s.Tmp != "" {
		s.note("%s starts empty and lasts only for this command: %v", tmpFolder, err)
	}
	if err != nil {
		mount, err = fresh("tmpfs", writable, "mode=1777")
	}
	if err != nil {
		return err
	}
	r.tmp = &tmp{node: node{fd: mount, mode: unix.S_IFDIR}, hold: s.hold}
	return errors.Join(r.mount(mount, tmpFolder), rules.allow(r.tmp.node, writeRights))
}

// lastingTmp returns a view of the spec's folder, unless an earlier command has
// left something in it where a grant must now be mounted.
func (s *supervisor) lastingTmp() (int, error) {
	dir, err := open(unix.AT_FDCWD, s.Tmp)
	if err != nil {
		return -1, fmt.Errorf("opening %s: %w", s.Tmp, err)
	}
	defer dir.close()
	if !dir.isDir() {
		return -1, fmt.Errorf("%s is not a folder", s.Tmp)
	}
	var needed []string
	for _, e := range s.Allow {
		needed = append(needed, e.Path)
	}
	for _, l := range s.Links {
		needed = append(needed, path.Dir(l.Path))
	}
	for _, name := range needed {
		first, _ := splitTmp(name)
		if first == "" {
			continue
		}
		n, err := open(dir.fd, first)
		if err != nil {
			continue
		}
		n.close()
		host, err := os.Lstat(tmpFolder + "/" + first)
		if n.isLink() || n.isDir() != (err != nil || host.IsDir()) {
			return -1, fmt.Errorf("%s/%s is in the way of %s; remove it", s.Tmp, first, name)
		}
	}
	return clone(dir, writable)
}

// splitTmp returns the name in /tmp that leads to a path, if there is one, and
// whether the path lies below that.
func splitTmp(name string) (first string, deeper bool) {
	if rest, ok := strings.CutPrefix(name, tmpFolder+"/"); ok {
		first, _, deeper = strings.Cut(rest, "/")
	}
	return first, deeper
}

// place is [root.place] for /tmp and the names in it.
func (t *tmp) place(r *root, name string, mode uint32) (node, error) {
	first, deeper := splitTmp(name)
	top := tmpFolder + "/" + first
	switch {
	case first == "" || slices.Contains(t.framed, first) || slices.Contains(r.shown, top):
	case !deeper && mode == frameFile:
		return t.hold(t.node, name, placeholder.Socket) // an empty file would outlast the grant
	default:
		t.framed = append(t.framed, first)
		mount, err := r.frame()
		if err == nil {
			err = r.mount(mount, top)
		}
		if err != nil {
			return node{}, err
		}
	}
	return place(r.fd, name, mode)
}

// dropStale removes the link that an earlier command got for l, if it leads elsewhere.
func (t *tmp) dropStale(l Link) {
	first, _ := splitTmp(l.Path)
	target := make([]byte, unix.PathMax)
	if n, err := unix.Readlinkat(t.fd, first, target); err == nil && string(target[:n]) != l.Target {
		_ = unix.Unlinkat(t.fd, first, 0) // another command may have been quicker
	}
}
