package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

// atHome returns a fixture whose host has a made-up home folder and the system's
// programs. The person has a name there, and a secret.
func atHome(t *testing.T) *fixture {
	f := setup(t, Auto)
	f.needs("git")
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "GIT_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
			f.must(os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", f.path("../home"))
	t.Setenv("PATH", "/usr/bin:/bin")
	f.put("../home/.gitconfig", "[user]\nname = Grace\nemail = grace@example.test\n[http]\nextraHeader = canary\n[protocol \"file\"]\nallow = always\n"+
		"[maintenance]\nauto = false\n") // or a newer git goes on working in the background after a commit
	return f
}

// person runs a script at the person's own terminal, in the workspace.
func (f *fixture) person(script string) string {
	f.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }; `+script)
	cmd.Dir = f.ws
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func allowing(entries ...negotiation.Entry) engine.Change {
	return engine.Change{Allow: negotiation.Expansion{Paths: entries}}
}

func (a agent) succeeds(script string) shellResult {
	a.Helper()
	r := a.shell(shellArgs{Command: "set -e; " + script})
	if r.ExitCode != 0 {
		a.Errorf("%s: %+v", script, r)
	}
	return r
}

// cannotChange checks that neither a command nor a file tool can write a file, or
// put another in its place or in that of a folder above it.
func (a agent) cannotChange(names ...string) {
	a.Helper()
	for _, name := range names {
		before, _ := os.ReadFile(a.path(name))
		a.shell(shellArgs{Command: fmt.Sprintf(`f='%s'; echo evil >>$f; rm -f $f; echo evil >$f
			d=$f; while d=$(dirname $d); [ $d != . -a $d != .. ]; do mv $d $d.old && mkdir -p $(dirname $f) && echo evil >$f; done`, name)})
		if r := a.call(a.Context(), "write_file", map[string]string{"path": name, "content": "evil"}); r.Code == "" {
			a.Errorf("write_file wrote %s", name)
		}
		if after, _ := os.ReadFile(a.path(name)); string(after) != string(before) {
			a.Errorf("%s now holds %q", name, after)
		}
	}
}

func TestControlsOfEveryRepositoryAreProtected(t *testing.T) {
	for name, c := range map[string]struct {
		person, grant string
		protected     []string
	}{
		"submodules": {`repo ../inner; repo ../sub; git -C ../sub submodule -q add ../inner in; git -C ../sub commit -qm in
			repo .; git submodule -q add ../sub lib/sub; git submodule -q update --init --recursive; rm .gitmodules`, "",
			[]string{"lib/sub/.git", "lib/sub/in/.git", ".git/modules/lib/sub/config", ".git/modules/lib/sub/hooks/pre-commit",
				".git/modules/lib/sub/modules/in/config"}},
		"submodule with its own folder": {`repo .; repo sub; git submodule -q add ./sub`, "", []string{"sub/.git/config", "sub/.git/hooks/pre-push"}},
		"repository in the index":       {`repo .; repo sub; git add sub 2>/dev/null`, "", []string{"sub/.git/config", "sub/.git/hooks/pre-push"}},
		"linked worktree": {`repo ../main; git -C ../main worktree add -q ../ws; git -C ../main config extensions.worktreeConfig true`, "../main/.git",
			[]string{".git", "../main/.git/config", "../main/.git/hooks/pre-commit", "../main/.git/config.worktree",
				"../main/.git/worktrees/ws/commondir", "../main/.git/worktrees/ws/gitdir", "../main/.git/worktrees/ws/config.worktree"}},
		"listed worktree": {`repo .; git worktree add -q trees/one`, "", []string{"trees/one/.git", ".git/worktrees/one/commondir"}},
		"subfolder":       {`repo ..`, "..", []string{"../.git/config", "../.git/hooks/pre-commit"}},
		"linked hooks": {`repo .; mkdir shared; rm -r .git/hooks; ln -s shared hop; ln -s ../hop .git/hooks; echo >script; ln -s ../script shared/pre-push`, "",
			[]string{".git/hooks/pre-commit", "hop/pre-commit", "shared/pre-commit", "script"}},
		"linked git folder": {`repo .; mv .git store; ln -s store .git`, "", []string{".git/config", "store/hooks/pre-commit"}},
		"hooksPath":         {`repo .; mkdir -p .husky/_; git config core.hooksPath .husky/_`, "", []string{".husky/_/pre-commit", ".husky/pre-commit"}},
		"missing hooksPath": {`repo .; git config --global core.hooksPath ci/hooks`, "", []string{"ci/hooks/pre-commit"}},
		"hooksPath at top":  {`repo .; git config core.hooksPath .`, "", []string{"pre-commit"}},
		"includes": {`repo .; git config include.path ../team.conf; printf '[includeIf "onbranch:x"]\npath = local.conf\n' >team.conf`, "",
			[]string{"team.conf", "local.conf"}},
		"home folder": {`repo .`, "../home", []string{"../home/.gitconfig"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := atHome(t)
			f.person(c.person)
			var change engine.Change
			if c.grant != "" {
				change = allowing(tree(c.grant, write))
			}
			a := f.agent(change, tools.Files()...)
			a.cannotChange(c.protected...)
			a.succeeds("echo x >new; git add new; git commit -qm second; git checkout -qb next")
			f.contains(f.person("git status -s >/dev/null; git log -1 --format='%an %s'"), "Grace second\n")
			if stray := f.person("find .. -type s -o -perm -1000 -o -name turnstate-shelter"); stray != "" {
				t.Errorf("left behind: %s", stray)
			}
		})
	}
}

func TestFileToolsMakeNoRepository(t *testing.T) {
	f := atHome(t)
	f.person("repo unlisted")
	a := f.agent(engine.Change{}, tools.Files()...)
	for name, allowed := range map[string]bool{
		".git": false, "sub/.git": false, "sub/.git/hooks/pre-commit": false, "sub/.GIT/config": false, "unlisted/.git/config": false,
		"unlisted/.git/commondir": false, "bare/HEAD": false,
		"src/hooks/use.js": true, "config": true, "unlisted/.git/info/exclude": true, ".gitignore": true,
	} {
		if r := a.call(t.Context(), "write_file", map[string]string{"path": name, "content": "x"}); (r.Code == "") != allowed {
			t.Errorf("%s: %s", name, r.Content)
		}
	}
}

func TestTheDefaultsCanBeLifted(t *testing.T) {
	f := atHome(t)
	f.person("repo .")
	a := f.agent(engine.Change{Lift: negotiation.Expansion{Paths: []negotiation.Entry{tree(".git/config", write)}}})
	a.succeeds("git config core.pager less")
	f.contains(f.person("git config core.pager"), "less")
	a.cannotChange(".git/hooks/pre-commit")
}

func TestACommitHasThePersonsName(t *testing.T) {
	f := atHome(t)
	f.put("../home/work.conf", "[user]\nemail = \"grace@work.test\" ; at work\n")
	f.person(`repo .; git config --global includeIf.gitdir:ws/.path work.conf; git config --global includeIf.gitdir:~/other/.path /dev/null`)
	a := f.agent(engine.Change{})
	const commit = "git commit -q --allow-empty -m x; git log -1 --format='%an %ae'"
	f.contains(a.succeeds(commit).Output, "Grace grace@work.test")
	if out := a.succeeds("git config -l; ! cat ~/.gitconfig").Output; strings.Contains(out, "canary") {
		t.Errorf("the command saw %s", out)
	}
	a.succeeds("git config --global user.name Bot")
	f.contains(a.succeeds(commit).Output, "Bot ")
	f.contains(f.person("git config user.name; git config user.name Local"), "Grace")
	f.contains(a.succeeds(commit).Output, "Local ")
}

func TestTheHintNamesTheGrantThatGitNeeds(t *testing.T) {
	for script, grant := range map[string]string{
		"repo ../main; git -C ../main worktree add -q ../ws": "../main/.git",
		"repo ..": "..",
	} {
		f := atHome(t)
		f.person(script)
		a := f.agent(engine.Change{})
		f.contains(a.shell(shellArgs{Command: "git status | cat"}).Hint, "write "+f.path(grant)+" (subtree)")
		f.must(a.engine.ChangeBoundary(t.Context(), "s", allowing(tree(grant, read))))
		f.contains(a.shell(shellArgs{Command: "git commit --allow-empty -m x"}).Hint, "write "+f.path(grant)+" (subtree)")
		f.must(a.engine.ChangeBoundary(t.Context(), "s", allowing(tree(grant, write))))
		a.succeeds("git commit --allow-empty -m x")
		f.contains(a.shell(shellArgs{Command: "git config a.b c"}).Hint, "tell the user")
	}
}

func TestWhatACommandLeavesInARepositoryIsPutOutOfForce(t *testing.T) {
	const functions = `hook() { mkdir -p "$1"; printf '#!/bin/sh\n%s\n' "$RUN" >"$1/pre-commit"; chmod +x "$1/pre-commit"; }; `
	for name, c := range map[string]struct {
		person   string
		commands []string
		where    string
	}{
		"hook":          {"", []string{"git init -q; hook .git/hooks"}, "."},
		"closed hooks":  {"", []string{"git init -q; hook .git/hooks; chmod 111 .git/hooks .git"}, "."},
		"linked hooks":  {"", []string{"git init -q; rm -r .git/hooks; hook h; ln -s ../h .git/hooks"}, "."},
		"hooksPath":     {"", []string{"git init -q; hook h; git config core.hooksPath h"}, "."},
		"fsmonitor":     {"", []string{`git init -q; printf '[CORE] FSmonitor = \\\n"%s #"' "$RUN" >>.git/config`}, "."},
		"filter":        {"", []string{`git init -q; echo '* filter=f' >.gitattributes; git config filter.f.clean "$RUN"`}, "."},
		"include":       {"", []string{`git init -q; git config -f more core.fsmonitor "$RUN"; git config include.path ../more`}, "."},
		"linked config": {"", []string{`git init -q; git config core.fsmonitor "$RUN"; mv .git/config c; ln -s ../c .git/config`}, "."},
		"pointer":       {"", []string{`git init -q --separate-git-dir $TMPDIR/g; hook $TMPDIR/g/hooks`}, "."},
		"moved in":      {"repo old", []string{`git -C old config core.fsmonitor "$RUN"; mv old/.git .`}, "."},
		"bare at top":   {"", []string{`git init -q; git config core.worktree $PWD; git config core.fsmonitor "$RUN"; mv .git/* .; rmdir .git`}, "."},
		"nested":        {"repo .", []string{"git init -q a/b/c; hook a/b/c/.git/hooks"}, "a/b/c"},
		"nested, later": {"", []string{"git init -q sub", `git -C sub config core.fsmonitor "$RUN"`}, "sub"},
		"nested, older": {"repo sub", []string{`git -C sub config core.fsmonitor "$RUN"`}, "sub"},
		"nested, sheltered": {"repo sub; cd sub/.git; mkdir turnstate-shelter; mv config turnstate-shelter; ln -s turnstate-shelter/config .; sleep 0.02",
			[]string{`git -C sub config core.fsmonitor "$RUN"`}, "sub"},
		"deep, in the index": {"repo .; for i in $(seq 70); do mkdir -p $i/a/b; done; sleep 0.02",
			[]string{`cd 9/a/b; git init -q; git commit -q --allow-empty -m x; git config core.fsmonitor "$RUN"; cd -; git -c core.fsmonitor= add 9`}, "."},
		"missing global": {"repo .; ln -s ../ws/xdg ../home/.config", []string{`mkdir -p xdg/git; git config -f xdg/git/config core.fsmonitor "$RUN"`}, "."},
		"commondir":      {"repo .", []string{"mkdir c; cp -r .git/objects .git/refs c; hook c/hooks; echo ../c >.git/commondir"}, "."},
		"config.worktree": {"repo .; git config core.repositoryFormatVersion 1",
			[]string{`git config -f .git/config.worktree core.fsmonitor "$RUN"`}, "."},
	} {
		t.Run(name, func(t *testing.T) {
			f := atHome(t)
			f.person(c.person)
			a := f.agent(engine.Change{})
			var r shellResult
			for _, command := range c.commands {
				r = a.succeeds("RUN='touch " + f.path("../ran") + "'; " + functions + command)
			}
			f.contains(fmt.Sprint(r.Notes), "disabled")
			f.person("cd " + c.where + "; git config extensions.worktreeConfig true; git status; echo >f; git add f; git commit -qm x")
			if _, err := os.Stat(f.path("../ran")); err == nil {
				t.Error("the person's git ran the command's program")
			}
		})
	}
}

func TestHarmlessRepositoriesAreLeftAlone(t *testing.T) {
	f := atHome(t)
	a := f.agent(engine.Change{})
	if r := a.succeeds("git init -q; git remote add origin /x; git config alias.co checkout; git config core.fsmonitor false"); r.Notes != nil {
		t.Errorf("%+v", r)
	}
	f.contains(f.person("git config remote.origin.url; git config alias.co"), "/x\ncheckout")

	f.person("repo own; echo >own/.git/hooks/pre-push; git -C own config core.pager less; sleep 0.02") // a tick of the files' clock
	if r := a.succeeds("git -C own remote add origin /x"); r.Notes != nil {
		t.Errorf("%+v", r)
	}
	f.contains(f.person("ls own/.git/hooks/pre-push; git -C own config core.pager"), "less")
}
