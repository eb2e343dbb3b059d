package sandbox

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

// How programs word what the sandbox does to them, in lower case.
var (
	refusedSigns = []string{"permission denied", "operation not permitted", "read-only file system", "resource busy",
		"invalid cross-device link", "eacces", "eperm", "erofs"}
	// A path that is not granted is absent. These are too common to go by
	// unless the command failed.
	absentSigns  = []string{"no such file", "not found", "nonexistent", "enoent", "cannot open", "can't cd", "not a directory", "file exists"}
	networkSigns = []string{"network is unreachable", "could not resolve", "name resolution", "name or service not known",
		"connection refused", "failed to connect", "couldn't connect", "no such host", "enotfound", "eai_again", "enetunreach", "econnrefused"}
)

// How a shell, env or make, Go, Python and Node name a program that they cannot find.
var notFound = regexp.MustCompile(strings.Join([]string{
	`([\w.+-]+): (?:(?:command )?not found|Permission denied)`,
	`(?:env|make(?:\[\d+\])?): ['‘]?([\w.+-]+)['’]?: No such file`,
	`"([\w.+-]+)": executable file not found`,
	`No such file or directory: '([\w.+-]+)'`,
	`spawn(?:Sync)? ([\w.+-]+) ENOENT`,
}, "|"))

// How curl, git, Node, Go and pip name a host that they cannot reach. The last
// group is its port.
var unreached = regexp.MustCompile(`(?:resolve host: |EAI_AGAIN |ENOTFOUND |lookup |host='|connect to )([\w.-]+)(?:(?: port |', port=)(\d+))?`)

// How mkdir, Python and Node quote the folder that they cannot make.
var quotedPath = regexp.MustCompile(`['‘]([^'’\n]+)['’]`)

// hint says how to ask for more, if a command's output looks like the sandbox's doing.
func (l *launch) hint(exitCode int, output string) string {
	b, lower := l.boundary, strings.ToLower(output)
	shows := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(lower, sign) })
	}
	if !b.Negotiable() {
		return ""
	}
	if shows(absentSigns...) || shows(refusedSigns...) {
		if hint := l.programHint(output); hint != "" {
			return hint
		}
	}
	if shows("not a git repository") || shows(refusedSigns...) && shows(l.gitSigns()...) {
		if hint := l.gitHint(); hint != "" {
			return hint
		}
	}
	if exitCode != 0 && shows(networkSigns...) {
		if hint := l.offlineHint(output); hint != "" {
			return hint
		}
	}
	if exitCode != 0 && shows("file exists", "file already exists") {
		if hint := l.folderHint(output); hint != "" {
			return hint
		}
	}
	switch {
	case shows("could not write config file", "could not lock config file"):
		return "A repository's config and hooks cannot be changed or asked for, since the user's own git obeys them. " +
			"For one command use git -c NAME=VALUE; otherwise tell the user what to set."
	case shows(refusedSigns...), exitCode != 0 && shows(absentSigns...):
		return "This may be the sandbox: a path outside the boundary looks missing, forbidden or read-only. " +
			"If the command needs one, ask for it with request_boundary and run the command again. A denied path cannot be asked for."
	}
	return ""
}

// folderHint is for a command that failed to make a granted folder, or one above it,
// because the sandbox had already done so.
func (l *launch) folderHint(output string) string {
	for _, match := range quotedPath.FindAllStringSubmatch(output, maxNames) {
		name, err := paths.Resolve(l.command.Dir, match[1])
		if err != nil || readable(l.command.Dir).Within(name) {
			continue
		}
		for _, e := range l.boundary.Allow.Paths {
			if e.Access == negotiation.Write && e.Within(name) && paths.IsDir(e.Path) {
				return fmt.Sprintf("%s is already there, since a granted folder is made before a command starts. Use it as it is, or use mkdir -p.", e.Path)
			}
		}
	}
	return ""
}

// gitSigns are what git says when it cannot write to the workspace's repository.
func (l *launch) gitSigns() []string {
	if l.git == nil || l.git.Own.Common == "" {
		return nil
	}
	return []string{strings.ToLower(l.git.Own.Common), ".git/"}
}

func (l *launch) gitHint() string {
	if l.git == nil {
		return ""
	}
	folders := l.git.Lacks(l.boundary)
	if folders == nil {
		return ""
	}
	return fmt.Sprintf("The workspace belongs to the git repository in %s, which the boundary does not let a command write. "+
		"For git to work, ask with request_boundary to write %s (subtree), and run the command again. Its hooks and config stay read-only.",
		l.git.Own.Common, strings.Join(folders, " and "))
}

// programHint names the folder to ask for, if a program that the command did not
// find is on the host's PATH.
func (l *launch) programHint(output string) string {
	for _, match := range notFound.FindAllStringSubmatch(output, maxNames) {
		name := strings.Join(match[1:], "")
		for _, dir := range l.env.list("PATH") {
			program, err := paths.Resolve(dir, "./"+name)
			if info, statErr := os.Stat(program); err != nil || statErr != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
				continue
			}
			if folders := l.hiding(dir, program); folders != nil {
				return fmt.Sprintf("%s is installed as %s, which is outside the boundary. "+
					"Ask with request_boundary to read %s (subtree), and run the command again.", name, path.Join(dir, name), strings.Join(folders, " and "))
			}
			break
		}
	}
	return ""
}

// hiding returns what must be granted for a program to run that dir leads to.
func (l *launch) hiding(dir, program string) (folders []string) {
	dir, err := paths.Resolve("", dir)
	if err != nil {
		return nil
	}
	for _, folder := range []string{dir, path.Dir(program)} {
		known := slices.ContainsFunc(folders, readable(folder).Within)
		if verdict, _ := l.boundary.Judge(negotiation.Expansion{Paths: []negotiation.Entry{readable(folder)}}); verdict == negotiation.Askable && !known {
			folders = append(folders, l.installation(folder))
		}
	}
	return folders
}

// installation returns the folder above a folder of programs, if that holds their
// libraries and is not one of the person's general folders.
func (l *launch) installation(bin string) string {
	above := path.Dir(bin)
	home, _ := paths.Resolve("", l.env.get("HOME")) // with none, only the root is too wide
	if readable(home).Within(above) || above == "/" || above == home+"/.local" {
		return bin
	}
	for _, part := range []string{"lib", "libexec", "pkg", "package.json"} {
		if _, err := os.Stat(above + "/" + part); err == nil {
			return above
		}
	}
	return bin
}
