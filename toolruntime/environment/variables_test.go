package environment

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
)

// seesIn runs a turn of who's in dir, and returns what it has for these names.
func (s *site) seesIn(who Identity, dir string, names ...string) string {
	s.Helper()
	g := s.run(s.begin(Caller{Identity: who}, engine.Turn{Session: sessionOf(who), Workspace: dir}))
	defer g.finish()
	return g.sees(names...)
}

func TestAChangeReachesOnlyLaterSegments(t *testing.T) {
	everywhere(t, func(s *site) {
		s.plain()
		me, project := Identity{}, Layer{Project: s.project()}
		s.set(me, Layer{}, false, "A=shared\nB=shared")
		s.set(me, project, false, "B=project\nC=plain\nD=plain")
		s.set(me, project, true, "D=hunter2")
		s.same(must(s.host.Variables(s.Context(), me, project)), "[{B false} {C false} {D true}]")
		g := s.run(s.begin(Caller{}, engine.Turn{Session: "s", Workspace: project.Project}))
		s.same(g.place.Segment.Admission(), []byte(nil))
		s.set(me, project, false, "C=changed")
		s.same(g.sees("A", "B", "C", "D"), "SHARED PROJECT PLAIN HUNTER2")
		s.same(g.shell("echo $D"), "[masked]")

		s.restart()
		g = s.run(s.resume(Caller{}, "s"))
		s.same(g.sees("A", "B", "C", "D"), "SHARED SHARED CHANGED HUNTER2")
		log, _ := s.log()
		printed := fmt.Sprintf("%v %+v %#v %s", g.place, g.runtime, g.place, must(json.Marshal(g.place)))
		if strings.Contains(log+printed, "hunter2") {
			s.Fatal("the secret is in the log, or is printed")
		}

		err := s.host.SetVariables(s.Context(), me, project, false, strings.NewReader("E=1\nld_preload=evil.so"))
		s.holds(err, "line 2, variable ld_preload")
		s.same(must(s.host.Variables(s.Context(), me, project)), "[{C false} {D true}]")
	})
}

func TestAProtectedNameThatIsStoredAnywayIsDropped(t *testing.T) {
	everywhere(t, func(s *site) {
		s.plain()
		s.check(s.host.shared(alice).edit(s.Context(), 1, func(l *storedLayer) error {
			l.Plain = map[string]string{"BASH_ENV": "x", "OK": "ok"}
			return nil
		}))
		s.same(s.seesIn(alice, s.project(), "BASH_ENV", "OK"), "- OK")
		s.same(s.warnings, `[the shared variable "BASH_ENV" is left out: the name is protected (shell start-up)]`)
	})
}

func TestOwnershipIsolates(t *testing.T) {
	everywhere(t, func(s *site) {
		s.plain()
		dir := s.project()
		project := Layer{Project: dir}
		forbidden := func(err error) {
			s.Helper()
			if !errors.Is(err, ErrForbidden) {
				s.Fatalf("got %v, want a refusal", err)
			}
		}
		set := func(who Identity, l Layer) error {
			return s.host.SetVariables(s.Context(), who, l, false, strings.NewReader("X=1"))
		}
		forbidden(set(alice, Layer{}))
		forbidden(set(alice, project))
		s.set(admin, Layer{}, false, "S=shared")
		s.set(admin, project, false, "P=unowned")
		s.same(s.seesIn(alice, dir, "S", "P")+s.seesIn(admin, dir, "P"), "SHARED --")

		_, err := s.host.SetOwner(s.Context(), alice, dir, "alice")
		forbidden(err)
		s.same(must(s.host.SetOwner(s.Context(), admin, dir, "alice")), 1)
		s.set(alice, project, true, "P=alices")
		s.set(alice, Layer{dir, "prod"}, true, "Q=alices")
		s.same(must(s.host.SetOwner(s.Context(), admin, dir, "alice")), 0)
		for who, want := range map[Identity]string{alice: "SHARED ALICES", bob: "SHARED -", admin: "SHARED -", rival: "- -"} {
			s.same(s.seesIn(who, dir, "S", "P"), want)
		}
		forbidden(set(bob, project))
		_, err = s.host.Variables(s.Context(), bob, project)
		forbidden(err)
		s.same(must(s.host.Variables(s.Context(), admin, project)), "[{P true}]")

		s.run(s.begin(Caller{Identity: alice}, engine.Turn{Session: "paused", Workspace: dir})).pause()
		s.same(must(s.host.SetOwner(s.Context(), admin, dir, "bob")), 2)
		s.same(s.seesIn(bob, dir, "P"), "-")
		s.set(bob, project, false, "P=bobs")
		s.same(s.run(s.resume(Caller{Identity: alice}, "paused")).sees("P"), "-")
		s.holds(set(Identity{Tenant: "acme"}, Layer{}), "the user must be")
	})
}

func TestAWorktreeBelongsToTheRepositoryThatListsIt(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Skip(t, "there is no git")
	}
	s := newSite(t, "")
	s.plain()
	setup := exec.Command("sh", "-ec", `
		git init -q main; git -C main -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m first
		git -C main worktree add -q ../tree; git clone -q --bare main bare.git; git -C bare.git worktree add -q ../bare-tree
		git -C main worktree add -q ../relative
		echo 'gitdir: ../main/.git/worktrees/relative' > relative/.git; echo ../../../../relative/.git > main/.git/worktrees/relative/gitdir
		mkdir -p main/guarded/.git/config main/sub tree/sub none copied linked direct fifo forged/x/worktrees/n sibling
		cp tree/.git copied/.git; ln -s ../tree/.git linked/.git; mkfifo fifo/.git
		echo "gitdir: $PWD/main/.git" > direct/.git
		echo 'gitdir: x/worktrees/n' > forged/.git; echo "$PWD/forged/.git" > forged/x/worktrees/n/gitdir
		echo "$PWD/main/.git" > forged/x/worktrees/n/commondir
		mkdir -p main/worktrees/n; echo "$PWD/sibling/.git" > main/worktrees/n/gitdir; echo "gitdir: $PWD/main/worktrees/n" > sibling/.git`)
	setup.Dir, setup.Env = s.top, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for dir, want := range map[string]string{
		"main/sub": "main", "tree": "main", "tree/sub": "main", "relative": "main", "bare-tree": "bare.git", "none": "none",
		"main/guarded": "main", "copied": "copied", "linked": "linked", "direct": "direct", "fifo": "fifo", "forged": "forged", "sibling": "sibling",
	} {
		s.same(must(filepath.Rel(s.top, must(Project(s.path(dir))))), want)
	}
	must(s.host.SetOwner(s.Context(), admin, s.path("main"), "alice"))
	s.set(alice, Layer{Project: s.path("main")}, false, "P=main")
	s.same(s.seesIn(alice, s.path("tree"), "P")+s.seesIn(bob, s.path("tree"), "P")+s.seesIn(alice, s.path("copied"), "P"), "MAIN--")
}
