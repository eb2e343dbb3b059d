package engine_test

import (
	"context"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func readOf(path string) negotiation.Expansion {
	return negotiation.Expansion{Paths: []negotiation.Entry{{Path: path, Access: negotiation.Read, Scope: negotiation.Subtree}}}
}

func (r *rig) judged(seg *engine.Segment, needs ...negotiation.Expansion) (verdicts []negotiation.Verdict) {
	r.Helper()
	for _, need := range needs {
		verdict, _, err := seg.Check(r.ctx, need)
		r.ok(err)
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

func TestARunningSegmentMeetsEveryChangeOfTheDenyEntries(t *testing.T) {
	r := newRig(t)
	r.config.Policy = negotiation.Policy{Deny: readOf(r.workspace + "/vault"), FoldCase: true, Modes: []negotiation.Mode{negotiation.Bypass}}
	r.restart()
	seg := r.begin("s", "")
	for _, c := range []struct {
		change engine.Change
		want   string
	}{
		{engine.Change{}, "[covered covered askable"},
		{engine.Change{Deny: readOf("a")}, "[conflict covered askable"},
		{engine.Change{Lift: readOf("a"), Deny: readOf("b")}, "[covered conflict askable"},
		{engine.Change{Mode: negotiation.Bypass}, "[covered conflict covered"},
		{engine.Change{Deny: deploying("prod"), Lift: readOf("vault")}, "[covered conflict conflict"},
	} {
		r.ok(r.ChangeBoundary(r.ctx, "s", c.change))
		got := r.judged(seg, readOf("A/x"), readOf("b"), deploying("prod"), readOf("VAULT/x"), readOf("LOG"), readOf("/etc/shadow"))
		r.same(got, c.want+" conflict conflict conflict]")
	}
}

func TestEditingABoundaryThatWasHandedOutChangesNothing(t *testing.T) {
	r := newRig(t)
	seg := r.begin("s", "")
	_, err := seg.Ask(r.ctx, mayI("session"), engine.ClientFunc(func(_ context.Context, q lineage.Request) (negotiation.Answer, error) {
		q.Question.Expansion.Actions[0].Resource = "prod"
		return negotiation.Answer{Decision: negotiation.Allow}, nil
	}))
	r.ok(err)
	r.decide(seg, "turn", negotiation.AllowTurn)
	r.decide(seg, "once", negotiation.AllowOnce)
	view, err := seg.View(r.ctx)
	r.ok(err)
	permit, err := r.step(seg, "look")[0].Start(r.ctx, negotiation.Expansion{}, requestlog.ReadOnly)
	r.ok(err)
	live, err := r.Boundary(r.ctx, "s")
	r.ok(err)
	for _, b := range []negotiation.Boundary{view.Boundary, permit.Boundary, live} {
		for _, x := range append(b.Once, b.Allow, b.Turn, b.Deny) {
			for i := range x.Paths {
				x.Paths[i].Path = "/elsewhere"
			}
			for i := range x.Actions {
				x.Actions[i].Resource = "prod"
			}
		}
	}
	r.same(r.judged(seg, readOf("log"), readOf("src"), deploying("prod")), "[conflict covered askable]")
}
