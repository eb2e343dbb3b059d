package gitrepo

import (
	"regexp"
	"slices"
	"strings"
)

// hookNames are those of githooks(5).
var hookNames = strings.Fields(`
	applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`)

// The settings of git-config(1) and Git LFS that name a program, or lead to other
// config or hooks. Whole sections and endings are listed, so that later additions
// are likely to be caught.
var (
	programSections = strings.Fields(`
		browser difftool filter guitool hook include includeif instaweb man mergetool protocol sendemail`)
	programEndings = strings.Fields(`
		askpass browser cmd command difffilter driver editor external gitproxy helper hook hookspath pager program
		receivepack templatedir textconv tool transferagent tunnel uploadpack vcs`)
	// plainAlias is only another name for a command. An option could name a program.
	plainAlias = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// runsProgram reports whether a setting can make git run a program of its choice.
func (s setting) runsProgram() bool {
	section, subsection, name := s.parts()
	switch {
	case s.key == "core.fsmonitor" || section == "pager":
		return !isBool(s.value)
	case section == "alias":
		return !plainAlias.MatchString(s.value)
	case section == "submodule":
		return name == "update" && strings.HasPrefix(s.value, "!")
	case section == "lfs" && (strings.HasPrefix(subsection, "customtransfer.") || strings.HasPrefix(subsection, "extension.")):
		return true
	}
	return slices.Contains(programSections, section) ||
		slices.ContainsFunc(programEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
