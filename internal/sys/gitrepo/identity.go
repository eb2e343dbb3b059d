package gitrepo

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// GlobalFiles returns where git looks for the person's config, given these
// variables, with the file that wins last.
func GlobalFiles(getenv func(string) string) []string {
	if file := getenv("GIT_CONFIG_GLOBAL"); file != "" {
		return []string{join("", file)}
	}
	home := getenv("HOME")
	if home == "" {
		return nil
	}
	return []string{join(cmp.Or(getenv("XDG_CONFIG_HOME"), home+"/.config"), "git/config"), join(home, ".gitconfig")}
}

func personalFiles() []string {
	return append([]string{join("/etc", cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "gitconfig"))}, GlobalFiles(os.Getenv)...)
}

// shared are the person's settings that a command's git gets. None is a secret or
// runs a program.
var (
	shared = append([]string{"user.name", "user.email", "init.defaultbranch", "safe.directory"}, roles...)
	// roles can also be given as variables, such as GIT_AUTHOR_NAME.
	roles = []string{"author.name", "author.email", "committer.name", "committer.email"}
)

// Identity returns a config file with the name and address that the person's git
// would commit with in the workspace, unless the repository has its own.
func (l *Layout) Identity() []byte {
	var settings []setting
	for _, file := range GlobalFiles(os.Getenv) {
		settings = append(settings, load(file, 0, func(condition, _ string) bool { return l.holds(condition, file) })...)
	}
	for _, key := range roles {
		if value := os.Getenv("GIT_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))); value != "" {
			settings = append(settings, setting{key: key, value: value})
		}
	}
	var text []byte
	for _, s := range settings {
		if section, _, name := s.parts(); slices.Contains(shared, s.key) {
			text = fmt.Appendf(text, "[%s]\n\t%s = %s\n", section, name, quote(s.value))
		}
	}
	return text
}

// holds reports whether the condition of an include in file holds in the workspace.
func (l *Layout) holds(condition, file string) bool {
	gitDir := cmp.Or(l.Own.GitDir, l.workspace+"/.git") // where git init would put it
	switch kind, pattern, _ := strings.Cut(condition, ":"); kind {
	case "":
		return true
	case "gitdir":
		return matches(folderPattern(pattern, file), gitDir)
	case "gitdir/i":
		return matches(strings.ToLower(folderPattern(pattern, file)), strings.ToLower(gitDir))
	case "onbranch":
		head, _ := read(gitDir + "/HEAD") // with none there is no branch
		branch, ok := strings.CutPrefix(strings.TrimSpace(head), "ref: refs/heads/")
		return ok && matches(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		g := l.gitDirs[gitDir]
		return ok && g != nil && slices.ContainsFunc(g.settings, func(s setting) bool {
			section, _, name := s.parts()
			return section == "remote" && name == "url" && matches(pattern, s.value)
		})
	}
	return false
}

// folderPattern makes a gitdir pattern absolute, and follows the links in the part
// of it that has no wildcard.
func folderPattern(pattern, file string) string {
	if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "~/") && !strings.HasPrefix(pattern, "./") {
		return "**/" + pattern
	}
	wild := strings.IndexAny(pattern+"*", "*?[")
	cut := strings.LastIndexByte(pattern[:wild], '/')
	return strings.TrimSuffix(resolve(path.Dir(file), pattern[:cut+1]), "/") + pattern[cut:]
}

// matches applies a pattern of gitignore(5), where a final slash means all below.
func matches(pattern, name string) bool {
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	wildcards := strings.NewReplacer(`\*\*/`, `(.*/)?`, `/\*\*`+"\x00", `/.*`, `\*`, `[^/]*`, `\?`, `[^/]`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`, "\x00", "")
	matched, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern)+"\x00")+"$", name) // a malformed one matches nothing
	return matched
}
