package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/internal/test/testenv"
)

// FuzzConfig checks that whatever is taken for sound holds the keys that git itself
// finds in it, with the same words as values, and that a setting that is commented
// out takes nothing else with it.
func FuzzConfig(f *testing.F) {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Skip(f, "git is not installed")
	}
	for _, seed := range []string{
		"[user]\n\tname = Grace Hopper  # a comment\n\temail=\"a;b\\\"\" c\n",
		"\ufeff[Core]\r\n\tBare\r\n\tpager = a \\\r\n b\r\n[a.B]x\n",
		"[core] fsmonitor = x\\\n[other]\n[a \"S\\\"u.b\"][b]y=\\n\\t\\\\",
		"; [a]\n[a]\nb = c # \\\nd = \"\"\ne =\n[a\t\"\"]f=1\\",
		"[a]\nb = \"open\n", "[a]\nb = \\q\n", "[a \"b\" ]\n", "[core \"pager\x00\"]x=y", "[a]\n1=2",
	} {
		f.Add(seed)
	}
	file := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		settings, sound := parse(text)
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("git", "config", "-z", "--list", "--file", file).Output()
		if err != nil || !sound {
			if err == nil && !strings.Contains(text, "\x00") {
				t.Errorf("git reads %q", text)
			}
			return
		}
		theirs := strings.Split(string(out), "\x00")
		if len(theirs) != len(settings)+1 {
			t.Fatalf("%q: got %+v, and git %q", text, settings, theirs)
		}
		for i, s := range settings {
			key, value, valued := strings.Cut(theirs[i], "\n")
			words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
			if s.key != key && s.key != "."+key || valued && words(value) != words(s.value) {
				t.Errorf("%q: got %+v, and git %q", text, s, theirs[i])
			}
			if rest, sound := parse(disable(text, settings[i:i+1])); !sound || len(rest) != len(settings)-1 {
				t.Errorf("%q: without %s it holds %+v", text, s.key, rest)
			}
		}
	})
}

func TestWhichSettingsRunAProgram(t *testing.T) {
	for want, lines := range map[bool]string{
		true: `core.fsmonitor=x core.hookspath=x core.sshcommand=x core.editor=x core.pager=x core.askpass=x core.gitproxy=x
			pager.log=x alias.a=!x alias.b=-p diff.external=x diff.a.textconv=x merge.a.driver=x filter.a.clean=x credential.helper=x
			credential.https://a.test.helper=x gpg.ssh.program=x remote.a.uploadpack=x protocol.ext.allow=always include.path=x
			includeif.onbranch:a.path=x submodule.a.update=!x sequence.editor=x lfs.customtransfer.a.path=x trailer.a.cmd=x`,
		false: `core.fsmonitor=true core.bare=false core.filemode=true pager.log=false alias.co=checkout user.name=x remote.a.url=x
			remote.a.fetch=x branch.a.merge=x submodule.a.update=rebase extensions.worktreeconfig=true init.defaultbranch=x made.up=x`,
	} {
		for line := range strings.FieldsSeq(lines) {
			if key, value, _ := strings.Cut(line, "="); (setting{key: key, value: value}).runsProgram() != want {
				t.Errorf("%s: want %v", line, want)
			}
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"/work/", "/work/a/.git", true}, {"/work/", "/workshop/.git", false}, {"**/work/", "/home/work/a/.git", true},
		{"/w*/.git", "/work/a/.git", false}, {"/a.b/[cd]?/**/x", "/a.b/d1/x", true}, {"/a.b/", "/axb/c", false},
		{"git@host:team/**", "git@host:team/a/b.git", true}, {"[", "[", false},
	} {
		if matches(c.pattern, c.name) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
