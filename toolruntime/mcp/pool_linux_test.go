package mcp

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

func TestAnInstanceServesOneSessionAndEnvironment(t *testing.T) {
	t.Parallel()
	h := setup(t)
	h.config.Variables = variables("FLAVOUR=a")
	first := h.begin()
	id := first.call("id", "")
	first.finish()
	first = h.begin()
	h.equal("the next turn's instance", first.call("id", ""), id)
	scratch := first.call("scratch", "")
	h.check(os.Remove(scratch)) // so its temporary folder outlived the turn

	// A change reaches a segment that starts after it, and no other.
	h.session, h.config.Variables = "other", variables("FLAVOUR=b")
	other := h.begin()
	h.equal("lists", []bool{first.offers("t__in_a"), first.offers("t__in_b"), other.offers("t__in_a"), other.offers("t__in_b")}, "[true false false true]")
	h.equal("values", first.call("env", "FLAVOUR")+other.call("env", "FLAVOUR"), "ab")
	h.equal("the running turn's instance", first.call("id", ""), id)
	first.finish()
	h.session = "s"
	next := h.begin()
	h.equal("after the change", []any{next.offers("t__in_a"), next.call("env", "FLAVOUR")}, "[false b]")
	h.equal("equal variables share an instance across sessions", next.call("id", "") == other.call("id", ""), false)
	h.equal("processes", h.processes(), 2)
}

func TestToolsRefuseAnotherEnvironment(t *testing.T) {
	t.Parallel()
	h := setup(t)
	seg := h.claim()
	config := must(h.pool.Mount(t.Context(), seg, h.config))
	h.session = "other"
	h.contains(h.run(h.claim(), config).call("id", ""), "mounted for another environment")
	config.Variables = variables()
	h.contains(h.run(seg, config).call("id", ""), "mounted for another environment")
}

func TestTheBoundaryIsLive(t *testing.T) {
	t.Parallel()
	h := setup(t)
	turn, data := h.begin(), reading(h.top+"/data")
	h.contains(turn.call("read", "../data/file"), `"failed"`, "no such file")
	h.change(engine.Change{Allow: data})
	h.equal("once widened", turn.call("read", "../data/file"), "outside")
	h.equal("processes", h.processes(), 1)

	h.change(engine.Change{Revoke: data})
	h.awaitEnd() // with no further call
	h.contains(turn.call("read", "../data/file"), `"failed"`)

	busy := turn.waiting()
	h.change(engine.Change{Deny: reading("file")})
	h.contains(<-busy, `"outcome_unknown"`, "the boundary narrowed")
	h.contains(turn.call("read", "file"), `"failed"`)

	h.change(engine.Change{Allow: negotiation.Expansion{Network: true}})
	turn.call("id", "")
	turn.finish()
	h.change(engine.Change{Revoke: negotiation.Expansion{Network: true}})
	h.awaitEnd() // and with no segment
}

func TestAGrantDoesNotOutliveItsCallOrTurn(t *testing.T) {
	t.Parallel()
	data := reading("../data")
	h := setup(t, rules(map[string]Rule{"fetch": {Needs: data}}))
	turn := h.begin()
	id := turn.call("id", "")
	turn.ask(data, negotiation.AllowOnce)
	h.contains(turn.call("read", "../data/file"), `"failed"`)
	h.equal("the one call", turn.call("fetch", "../data/file"), "outside")
	h.equal("processes", h.processes(), 1)
	h.equal("the one that is left", turn.call("id", ""), id)
	h.contains(turn.call("fetch", "../data/file"), `"boundary_required"`)

	turn.ask(data, negotiation.AllowTurn)
	h.equal("in the turn", turn.call("read", "../data/file"), "outside")
	turn.finish()
	h.awaitEnd()
	h.contains(h.begin().call("read", "../data/file"), `"failed"`)
}

func TestAGrantedPathThatAppearsLaterIsSeen(t *testing.T) {
	t.Parallel()
	h := setup(t)
	turn := h.begin()
	h.change(engine.Change{Allow: reading(h.top + "/later")})
	h.contains(turn.call("read", "../later/file"), `"failed"`)
	h.put("later/file", "here")
	h.equal("then", turn.call("read", "../later/file"), "here")
}

func TestOnlyAnIdleInstanceIsReclaimed(t *testing.T) {
	t.Parallel()
	h := setup(t, func(c *Config) { c.Idle = time.Nanosecond })
	turn := h.begin()
	h.awaitEnd()
	busy := turn.waiting()
	h.equal("a call beside it", turn.call("id", ""), turn.call("id", ""))
	h.put("ws/go", "")
	h.equal("the busy call", <-busy, "waited")
	h.awaitEnd()
}

func TestAFailedStartLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit func(*Config)
		want string
	}{
		"crash":   {quirk("crash"), "the code 3\nit wrote: noise\n"},
		"mute":    {quirk("mute"), "did not answer in"},
		"endless": {quirk("endless"), "over the limit of 1000"},
		"twice":   {quirk("twice"), `two would be named "t__t"`},
		"rule":    {rules(map[string]Rule{"raed": {}}), `a rule for "raed"`},
		"missing": {func(c *Config) { c.Servers[0].Command = "no-such-server" }, "not installed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := setup(t, c.edit)
			if h.config.Variables = variables(); name == "mute" {
				h.pool.patience = 100 * time.Millisecond
			}
			seg := h.claim()
			_, err := h.pool.Mount(t.Context(), seg, h.config)
			if h.contains(err, c.want); name == "crash" {
				h.contains(err, "the token [masked] is wrong")
			}
			r, _ := seg.Result()
			_, statErr := os.Stat(seg.TempDir())
			h.equal("what is left", []any{r.Status, h.processes(), len(h.pool.running), len(h.pool.offered), os.IsNotExist(statErr)}, "[failed 0 0 0 true]")
		})
	}
}

func TestAProgramOutsideTheBoundarySaysWhatToGrant(t *testing.T) {
	t.Parallel()
	h := setup(t, func(c *Config) { c.Servers[0].Command = "../npm/bin/server" })
	h.put("npm/lib/node_modules/server/main", "#!/bin/sh\nexec "+program+` "$@"`)
	h.check(errors.Join(os.Chmod(h.top+"/npm/lib/node_modules/server/main", 0o755),
		os.Mkdir(h.top+"/npm/bin", 0o755), os.Symlink("../lib/node_modules/server/main", h.top+"/npm/bin/server")))
	h.pool.config.Servers[0].Args = []string{"serve", "a tag that is no path"}
	_, err := h.pool.Mount(t.Context(), h.claim(), h.config)
	failed, ok := errors.AsType[*StartError](err)
	if !ok {
		t.Fatal(err)
	}
	h.equal("the needs", failed.Needs, reading(h.top+"/npm"))
	h.change(engine.Change{Allow: failed.Needs})
	h.equal("with them", h.begin().call("read", "file"), "inside")
}

func TestACrashEndsTheServerAndOnlyTheHostsWordLiftsDoubt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rule    Rule
		inDoubt int
	}{"hinted": {Rule{}, 1}, "ruled": {Rule{ReadOnly: true}, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if os.Getenv(doomed) != "" {
				setup(t, quirk("stubborn"), rules(map[string]Rule{"wait": c.rule})).begin().call("wait", "for ever")
			}
			confining(t)
			h := &host{T: t, top: must(filepath.EvalSymlinks(t.TempDir()))}
			cmd := exec.CommandContext(t.Context(), program, "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
			cmd.Env = append(os.Environ(), doomed+"="+h.top, "TMPDIR="+t.TempDir(), "GOTMPDIR="+t.TempDir())
			h.check(cmd.Start())
			h.awaitWaiting(nil)
			h.equal("processes", h.processes(), 1)
			h.check(cmd.Process.Kill())
			h.contains(cmd.Wait(), "killed")
			h.awaitEnd()
			eng := must(engine.Open(t.Context(), h.top+"/log", engine.Config{}))
			defer eng.Close()
			h.equal("calls in doubt", len(must(eng.Summary(t.Context(), "s")).InDoubt), c.inDoubt)
		})
	}
}

func TestAContinuationParksWithoutAToolThatItUsed(t *testing.T) {
	t.Parallel()
	h := setup(t, quirk("stubborn"))
	h.config.Variables = variables("FLAVOUR=a")
	turn := h.begin()
	turn.call("in_a", "")
	before := must(turn.End(t.Context(), nil)).Checkpoint
	missing := func(err error) bool {
		p, ok := errors.AsType[*lineage.Parked](err)
		return ok && p.Reason == lineage.ToolMissing
	}
	resume := func(p *Pool) (*engine.Segment, error) {
		names := append(toolruntime.Names(h.config.Tools), must(p.Names(t.Context(), "s"))...)
		return h.engine.Continue(t.Context(), engine.Continuation{Session: "s", Tools: names})
	}
	config := h.pool.config
	config.Servers = []Server{{Name: "t_", Command: program}}
	_, err := resume(must(NewPool(config)))
	h.equal("without the server", []any{missing(err), must(h.engine.Summary(t.Context(), "s")).Head}, []any{true, before})

	h.config.Variables = variables("FLAVOUR=b")
	seg := must(resume(h.pool))
	_, err = toolruntime.New(seg, must(h.pool.Mount(t.Context(), seg, h.config)))
	h.equal("without the tool", missing(err), true)
}

func TestNewPoolRefusesABadConfig(t *testing.T) {
	t.Parallel()
	h := setup(t)
	for want, edit := range map[string]func(*Config){
		"needs an engine":       func(c *Config) { c.Engine = nil },
		"needs a sandbox":       func(c *Config) { c.Sandbox = nil },
		"from sandbox.New":      func(c *Config) { c.Sandbox = new(sandbox.Sandbox) },
		"two servers are named": func(c *Config) { c.Servers = []Server{c.Servers[0], c.Servers[0]} },
		`no "command"`:          func(c *Config) { c.Servers = []Server{{Name: "x"}} },
	} {
		config := h.pool.config
		edit(&config)
		_, err := NewPool(config)
		h.contains(err, want)
	}
	h.pool.Close()
	_, err := h.pool.Mount(t.Context(), h.claim(), h.config)
	h.contains(err, "closed")
}
