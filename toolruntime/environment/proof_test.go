package environment

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/turnstate/turnstate/engine"
)

func TestOneKeyGivesOneEnvironment(t *testing.T) {
	everywhere(t, func(s *site) {
		host := &Host{Settings: s.settings.Settings, Provider: s.provider.Provider}
		made := make([]Environment, 8)
		var wg sync.WaitGroup
		for i := range made {
			wg.Go(func() { made[i] = must(host.Create(s.Context(), alice, "dev", "key")) })
		}
		wg.Wait()
		id := made[0].ID
		s.restart()
		for _, e := range append(made, must(s.host.Create(s.Context(), alice, "renamed", "key"))) {
			s.same(e, Environment{id, "dev", "local", Ready, true, true, true})
		}
		s.same(len(must(os.ReadDir(s.path("environments")))), 1)

		if must(s.host.Create(s.Context(), rival, "dev", "key")).ID == id {
			s.Fatal("two tenants share an environment")
		}
		_, err := s.host.Create(s.Context(), bob, "dev", "key")
		s.holds(err, "another user")
		s.grant(id, alice, NoAccess)
		s.same(must(s.host.Create(s.Context(), alice, "dev", "key")).Status, Ungranted)
	})
}

func TestEachSegmentLooksUpItsOneEnvironment(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, other := s.create(alice, "dev"), s.create(alice, "other")
		caller := Caller{Identity: alice, Environment: dev, Key: "dev-key"}
		s.provider.lookups = nil
		g := s.turn(caller)
		s.same(s.provider.lookups, []ID{dev})
		s.same(g.shell("cat name; cat "+s.workspace(other)+"/name "+s.path("log.d")+"/settings/* 2>/dev/null"), "dev")

		s.restart()
		s.same(s.run(s.resume(caller, sessionOf(alice))).shell("cat name"), "dev")
		s.same(s.provider.lookups, []ID{dev})
		if log, _ := s.log(); strings.Contains(log, "dev-key") || strings.Contains(log, keyDigest(alice, "dev-key")) {
			s.Fatal("the log holds the key or its digest")
		}
	})
}

func TestEveryFailedProofRefuses(t *testing.T) {
	edit := func(change func(*Summary)) func([]Summary) ([]Summary, error) {
		return func(found []Summary) ([]Summary, error) {
			change(&found[0])
			return found, nil
		}
	}
	faults := []struct {
		why   string
		alter func([]Summary) ([]Summary, error)
	}{
		{"unsupported", func([]Summary) ([]Summary, error) { return nil, errors.ErrUnsupported }},
		{"shows 0", func([]Summary) ([]Summary, error) { return nil, nil }},
		{"shows 2", func(found []Summary) ([]Summary, error) { return append(found, found...), nil }},
		{"digest", edit(func(e *Summary) { e.Digest = "" })},
		{"digest", edit(func(e *Summary) { e.Digest = "[redacted]" })},
		{"digest", edit(func(e *Summary) { e.Digest = keyDigest(alice, "another key") })},
		{"digest", edit(func(e *Summary) { e.Digest = keyDigest(rival, "dev-key") })},
		{"another provider", edit(func(e *Summary) { e.Provider = "cloud" })},
		{"another id", edit(func(e *Summary) { e.ID += "x" })},
		{"stopped or gone", edit(func(e *Summary) { e.Ready = false })},
		{"stopped or gone", edit(func(e *Summary) { e.Workspace = "." })},
	}
	everywhere(t, func(s *site) {
		dev := s.create(alice, "dev")
		keyed := Caller{Identity: alice, Environment: dev, Key: "dev-key"}
		turn := engine.Turn{Session: "paused", Key: "m1"}
		s.run(s.begin(keyed, turn)).pause()
		refusesAll := func(why string, c Caller) {
			s.Helper()
			s.refuses(why, s.begin(c, engine.Turn{Session: "new"}))
			s.refuses(why, s.begin(c, turn))
			s.refuses(why, s.resume(c, "paused"))
		}
		for _, fault := range faults {
			s.provider.alter = fault.alter
			refusesAll(fault.why, keyed)
			refusesAll(fault.why, Caller{Identity: alice})
		}
		s.provider.alter = nil
		refusesAll("another key", Caller{Identity: alice, Environment: dev, Key: "wrong"})
		s.host.Provider = nil
		refusesAll("provider", keyed)
		s.refuses("needs a workspace", s.begin(Caller{Identity: alice}, engine.Turn{Session: "paused"}))
		s.host.Provider = s.provider

		s.provider.alter = edit(func(e *Summary) { e.Workspace = s.top })
		s.refuses("has moved", s.resume(keyed, "paused"))
		s.provider.alter = nil
		s.grant(dev, alice, ReadOnly)
		s.refuses("may only read", s.resume(keyed, "paused"))
		s.grant(dev, alice, NoAccess)
		refusesAll("no grant", keyed)
		s.grant(dev, alice, ReadWrite)

		folder := s.workspace(dev)
		s.check(os.Rename(folder, folder+".moved"))
		refusesAll("stopped or gone", keyed)
		s.check(os.Symlink(s.top, folder))
		refusesAll("stopped or gone", keyed)
		s.check(errors.Join(os.Remove(folder), os.Rename(folder+".moved", folder)))
		s.same(s.run(s.resume(keyed, "paused")).shell("cat name"), "dev")
	})
}

func TestNobodyElseGetsIn(t *testing.T) {
	everywhere(t, func(s *site) {
		dev := s.create(alice, "dev")
		s.turn(Caller{Identity: alice}).pause()
		for _, who := range []Identity{bob, rival} {
			s.refuses("no grant", s.begin(Caller{Identity: who, Environment: dev, Key: "dev-key"}, engine.Turn{Session: "new"}))
			s.refuses("no usable grant", s.begin(Caller{Identity: who}, engine.Turn{Session: "new"}))
			s.refuses("is not that of", s.resume(Caller{Identity: who}, sessionOf(alice)))
		}
		s.holds(s.host.Grant(s.Context(), rival, dev, "alice", ReadWrite), "no environment")
		s.holds(s.host.Grant(s.Context(), alice, dev, "bob", ReadWrite), "only an administrator")
		s.grant(dev, bob, ReadWrite)
		s.refuses("is not that of", s.begin(Caller{Identity: bob}, engine.Turn{Session: sessionOf(alice)}))

		// Nor does a host that goes round the proof.
		_, err := s.engine.Continue(s.Context(), engine.Continuation{Session: sessionOf(alice)})
		s.holds(err, "through the environment's host")
		_, err = s.engine.Begin(s.Context(), engine.Turn{Session: sessionOf(alice)})
		s.holds(err, "through the environment's host")

		s.same(s.run(s.resume(Caller{Identity: admin}, sessionOf(alice))).place.Environment, dev)
	})
}

func TestAReadOnlyGrantHoldsInTheSandbox(t *testing.T) {
	everywhere(t, func(s *site) {
		dev := s.create(alice, "dev")
		const probe = "cat name; { echo > file; } 2>/dev/null && echo ' written'"
		for _, access := range []Access{ReadOnly, ReadWrite, ReadOnly, ReadOnly, ReadWrite} {
			s.grant(dev, bob, access)
			g := s.turn(Caller{Identity: bob})
			if access == ReadOnly {
				s.same(g.shell(probe), "dev")
				s.holds(g.call("write_file", `{"path":"file","content":""}`), `"code":"conflict"`)
			} else {
				s.same(g.shell(probe), "dev written")
			}
			g.finish()
		}
	})
}
