package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/turnstate/turnstate/internal/sys/paths"
)

// read returns a regular file's text. It never waits for a pipe or a device.
func read(name string) (string, error) { return readUpTo(name, maxFile) }

func readUpTo(name string, limit int) (string, error) {
	if info, err := os.Stat(name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return "", fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	return string(data), err
}

// list returns a folder's entries. One that is missing has none.
func list(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}

// join takes name relative to dir as git does, and follows no link. It returns
// "" for a name that leads nowhere.
func join(dir, name string) string {
	joined, err := paths.Absolute(dir, name)
	if err != nil {
		return ""
	}
	return joined
}

// resolve is [join] with the links followed.
func resolve(dir, name string) string {
	resolved, err := paths.Resolve(dir, name)
	if err != nil {
		return ""
	}
	return resolved
}

// pointsTo returns the path that a file of one line names after the prefix.
func pointsTo(file, prefix string) string {
	text, _ := read(file) // git cannot follow it either
	target, ok := strings.CutPrefix(strings.TrimRight(text, "\r\n"), prefix)
	if !ok {
		return ""
	}
	target, _, _ = strings.Cut(target, "\x00")
	if strings.HasPrefix(target, "~") { // only settings name the home folder so
		target = "./" + target
	}
	return join(path.Dir(file), target)
}

// gitDirOf returns the git folder that a .git is or names, with no link followed.
func gitDirOf(dotGit string) string {
	if paths.IsDir(dotGit) {
		return dotGit
	}
	return pointsTo(dotGit, "gitdir: ")
}

// present reports whether name exists, and is not a placeholder for commands.
func present(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode()&fs.ModeSocket == 0
}

// isGitDir reports whether git would take dir for a repository's own folder,
// whatever its name.
func isGitDir(dir string) bool {
	return present(dir+"/HEAD") && (present(dir+"/commondir") || present(dir+"/objects") && present(dir+"/refs"))
}

// readConfig returns "" for a file that git cannot read either. One that returns
// from its shelter just as the link is followed seems missing, so it is read again.
func readConfig(file string) string {
	for tries := 1; ; tries++ {
		text, err := read(file)
		if !errors.Is(err, fs.ErrNotExist) || !present(file) || tries == readTries {
			return text
		}
	}
}

// load returns the settings of a config file with its includes in place. For each
// include, follow is given the condition, if any, and the file.
func load(file string, depth int, follow func(condition, file string) bool) (all []setting) {
	settings, _ := parse(readConfig(file)) // git takes nothing after a fault either
	for _, s := range settings {
		all = append(all, s)
		section, condition, name := s.parts()
		if name != "path" || section != "include" && section != "includeif" || depth == maxIncludes {
			continue
		}
		if included := join(path.Dir(file), s.value); included != "" && follow(condition, included) {
			all = append(all, load(included, depth+1, follow)...)
		}
	}
	return all
}

func values(settings []setting, key string) (list []string) {
	for _, s := range settings {
		if s.key == key {
			list = append(list, s.value)
		}
	}
	return list
}
