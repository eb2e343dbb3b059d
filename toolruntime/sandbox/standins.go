package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/input/envname"
	"github.com/turnstate/turnstate/internal/sys/gitrepo"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/internal/sys/scratch"
	"github.com/turnstate/turnstate/negotiation"
)

// A cache is a folder that a program keeps in the home folder, unless a variable
// names another.
type cache struct{ variable, usual string }

var (
	goModules = cache{"GOMODCACHE", "go/pkg/mod"}
	caches    = []cache{{"GOCACHE", ".cache/go-build"}, {"GOPATH", "go"}, goModules, {"npm_config_cache", ".npm"}, {"PIP_CACHE_DIR", ".cache/pip"}}
)

// standIns gives the command private copies of what programs expect in /tmp and in
// the home folder. It returns the folder to show as /tmp, if there is one.
func (l *launch) standIns() (tmp string) {
	dir, err := paths.Resolve("", l.command.TempDir)
	if err != nil || !l.boundary.Permits(dir+"/"+scratch.Folder, negotiation.Write) {
		return ""
	}
	l.privateCaches(dir + "/" + scratch.Caches)
	tmp = dir + "/" + scratch.Tmp
	// Commands can write here too, so no link is followed.
	folder, err := safeopen.OpenDir(tmp, func(missing string) bool { return missing != dir && readable(missing).Within(dir) })
	if err == nil {
		folder.Close()
		err = l.privateGitConfig(dir + "/" + scratch.Folder)
	}
	if err != nil {
		l.note("git may lack the user's name, since the sandbox could not prepare its files: %v", err)
	}
	return tmp
}

// privateCaches moves each cache into dir, unless the person's own was granted.
func (l *launch) privateCaches(dir string) {
	given, home := slices.Clone(l.env), cmp.Or(l.env.get("HOME"), "/nonexistent")
	for _, c := range caches {
		if given.has(c.variable) || c == goModules && given.has("GOPATH") {
			continue
		}
		value := dir + "/" + c.usual
		if usual, err := paths.Resolve(home, c.usual); err == nil {
			// Modules are of use to read, but that is meant only by a grant that names them.
			named := c == goModules && l.boundary.Permits(usual, negotiation.Read) &&
				!l.boundary.Permits(path.Dir(strings.TrimSuffix(usual, "/pkg/mod")), negotiation.Read)
			if named || l.boundary.Permits(usual, negotiation.Write) {
				value = usual
			}
		}
		l.env.add(c.variable, value)
	}
}

// privateGitConfig gives git the person's name, unless it can read their config.
// The command may change that config, and what it sets there wins.
func (l *launch) privateGitConfig(dir string) error {
	if l.git == nil || l.env.has("GIT_CONFIG_GLOBAL") {
		return nil
	}
	for _, file := range gitrepo.GlobalFiles(l.env.get) {
		resolved, err := paths.Resolve("", file)
		if info, statErr := os.Stat(resolved); err == nil && statErr == nil && info.Size() > 0 && l.boundary.Permits(resolved, negotiation.Read) {
			l.names = append(l.names, file)
			return nil
		}
	}
	folder, err := safeopen.OpenDir(dir, nil)
	if err != nil {
		return err
	}
	defer folder.Close()
	l.env.add("GIT_CONFIG_GLOBAL", folder.Path("gitconfig"))
	if _, err := content(folder, "gitconfig"); errors.Is(err, fs.ErrNotExist) {
		if err := folder.Put("gitconfig", []byte("[include]\n\tpath = identity\n"), 0o600); err != nil {
			return err
		}
	}
	identity := l.git.Identity()
	if have, err := content(folder, "identity"); err == nil && bytes.Equal(have, identity) {
		return nil
	}
	return folder.Put("identity", identity, 0o600)
}

func content(folder *safeopen.Dir, name string) ([]byte, error) {
	f, err := folder.Open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxStandIn))
}

// trustAuthorities lets the command read the certificates that the host's own
// variables name. A value from anywhere else grants nothing.
func (l *launch) trustAuthorities() {
	var files []string
	for _, name := range envname.Authorities {
		if l.env.get(name) == os.Getenv(name) {
			files = append(files, l.env.list(name)...)
		}
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		l.imply(file)
	}
}
