package environment

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

const askNetwork = `{"network":true,"justification":"to fetch"}`

func TestASwitchMovesOnlyTheNextTurn(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, prod := s.create(alice, "dev"), s.create(alice, "prod")
		old := Caller{Identity: alice, Environment: dev, Key: "dev-key"}
		turn := engine.Turn{Session: "s", Key: "m1"}
		s.client = answering(negotiation.Allow)
		g := s.run(s.begin(old, turn))
		stale := s.choice(alice)
		s.holds(g.call("request_boundary", askNetwork), "approved")
		s.holds(g.switchTo(prod), `"ok":true`)
		s.same(g.shell("cat name"), "dev")

		s.restart()
		s.same(s.run(s.resume(Caller{Identity: alice, Environment: prod}, "s")).shell("cat name"), "dev")
		s.restart()
		g = s.run(s.begin(old, turn)) // a supervisor's retry
		s.same(g.shell("cat name"), "dev")
		s.same(g.finish().Choice, Choice{prod, 1})

		stale.Environment = dev
		if _, err := s.host.Use(s.Context(), alice, stale); !errors.Is(err, ErrChanged) {
			s.Fatalf("a stale write gave %v", err)
		}
		s.restart()
		g = s.run(s.begin(old, engine.Turn{Session: "s", Key: "m2"}))
		s.same(g.shell("cat name "+s.workspace(dev)+"/name 2>/dev/null"), "prod")
		s.same(must(s.engine.Boundary(s.Context(), "s")).Allow.Network, false)
		g.finish()
		s.same(must(s.begin(old, turn)()).Environment, dev)
	})
}

func TestAUserWithTwoGrantsChoosesThroughTheAgent(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, prod := s.create(alice, "dev"), s.create(alice, "prod")
		g := s.turn(Caller{Identity: alice})
		s.same(g.offered(), []string{listTool, activeTool, switchTool})
		s.holds(g.call("shell", `{"command":"true"}`), "unknown_tool")
		s.holds(g.call("request_boundary", askNetwork), "unknown_tool")
		s.same(g.call(activeTool, "{}"), `{"ok":true,"result":{"state":"unset"}}`)
		entry := fmt.Sprintf(`{"id":%q,"name":"dev","backend":"local","status":"ready","can_read":true,"can_write":true,"usable":true}`, dev)
		s.holds(g.call(listTool, "{}"), entry)
		s.holds(g.switchTo(dev), `"ok":true`)

		s.restart()
		g = s.run(s.resume(Caller{Identity: alice}, sessionOf(alice)))
		s.same(g.offered(), []string{listTool, activeTool, switchTool})
		s.holds(g.call(activeTool, "{}"), `"state":"usable","sandbox":`+entry+`,"tools":["request_boundary","read_file"`)
		g.finish()

		g = s.turn(Caller{Identity: alice})
		s.same(g.shell("cat name"), "dev")
		g.finish()

		// A choice that has gone bad gets no substitute, not even the caller's.
		s.grant(dev, alice, NoAccess)
		g = s.turn(Caller{Identity: alice, Environment: prod})
		s.same(g.offered(), []string{listTool, activeTool, switchTool})
		active := g.call(activeTool, "{}")
		if s.holds(active, `"state":"unusable"`); strings.Contains(active, string(prod)) || strings.Contains(active, "tools") {
			s.Fatal(active)
		}
		g.finish()
		s.check(os.RemoveAll(s.workspace(prod)))
		s.refuses("no grant", s.begin(Caller{Identity: alice}, engine.Turn{Session: "new"}))
	})
}

func TestARefusedSwitchWritesNothing(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, prod, gone, revoked := s.create(alice, "dev"), s.create(alice, "prod"), s.create(alice, "gone"), s.create(alice, "revoked")
		bobs, rivals := s.create(bob, "bobs"), s.create(rival, "rivals")
		s.check(os.RemoveAll(s.workspace(gone)))
		s.grant(revoked, alice, NoAccess)
		s.client = answering(negotiation.Deny)
		caller := Caller{Identity: alice, Environment: dev}
		g := s.turn(caller)
		refuses := func(id ID, why string) {
			s.Helper()
			writes := s.settings.writes
			result := g.switchTo(id)
			s.holds(result, `"ok":false`)
			s.holds(result, why)
			s.same(s.settings.writes, writes)
		}
		for _, id := range []ID{"", "../x", "a b", prod + "\n", ID(strings.Repeat("x", 129))} {
			refuses(id, "1 to 128")
		}
		for _, id := range []ID{"unknown", bobs, rivals, revoked} {
			refuses(id, "no grant")
		}
		refuses(gone, "stopped or gone")
		s.settings.beforeSwap = func() error { return errors.New("disk full") }
		refuses(prod, "nothing is confirmed")
		s.settings.beforeSwap = nil

		s.holds(g.call("request_boundary", askNetwork), "denied")
		refuses(prod, "denied a request")
		s.restart()
		g = s.run(s.resume(caller, sessionOf(alice)))
		refuses(prod, "denied a request")
		s.same(g.finish().Choice, Choice{})

		s.grant(dev, alice, ReadOnly)
		g = s.turn(caller)
		refuses(prod, "read-only")
		s.host.SwitchToWritable = true
		s.holds(g.switchTo(prod), `"ok":true`)
	})
}

func TestALostRaceIsRetriedOnce(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, prod := s.create(alice, "dev"), s.create(alice, "prod")
		g := s.turn(Caller{Identity: alice, Environment: dev})
		other := &Host{Settings: s.settings.Settings, Provider: s.provider.Provider}
		race := func(times int, rivalWrite func() error) string {
			s.settings.swaps = 0
			s.settings.beforeSwap = func() error {
				if s.settings.swaps > times {
					return nil
				}
				return rivalWrite()
			}
			return g.switchTo(prod)
		}
		useDev := func() error {
			_, err := other.Use(s.Context(), alice, Choice{dev, s.choice(alice).Revision})
			return err
		}
		s.holds(race(1, useDev), `"ok":true`)
		s.same([]any{s.settings.swaps, s.choice(alice)}, []any{2, Choice{prod, 2}})
		s.holds(race(9, useDev), `"ok":false`)
		s.same([]any{s.settings.swaps, s.choice(alice)}, []any{2, Choice{dev, 4}})
		s.holds(race(1, func() error { return other.Grant(s.Context(), admin, prod, "alice", NoAccess) }), "no grant")
		s.same(s.choice(alice), Choice{dev, 4})
	})
}

func TestFailuresAreErrorsThatShowNoAddress(t *testing.T) {
	everywhere(t, func(s *site) {
		dev, prod := s.create(alice, "dev"), s.create(alice, "prod")
		s.use(alice, dev)
		g := s.turn(Caller{Identity: alice})
		all := func() string { return g.call(listTool, "{}") + g.call(activeTool, "{}") + g.switchTo(prod) }
		failure := errors.New("https://10.0.0.7/?token=hunter2 timed out")
		seen := all()
		s.provider.alter = func([]Summary) ([]Summary, error) { return nil, failure }
		seen += all()
		s.holds(seen, `"status":"unreachable"`)
		s.refuses("timed out", s.begin(Caller{Identity: alice}, engine.Turn{Session: "new"}))

		s.provider.alter, s.settings.readErr = nil, failure
		s.same(strings.Count(all(), `"ok":false`), 3)
		seen += all()
		s.refuses("timed out", s.begin(Caller{Identity: alice, Environment: dev}, engine.Turn{Session: "new"}))
		for _, hidden := range []string{"10.0.0.7", "hunter2", s.top, "-key", keyDigest(alice, "dev-key")} {
			if strings.Contains(seen, hidden) {
				s.Fatalf("%q is in %s", hidden, seen)
			}
		}
	})
}
