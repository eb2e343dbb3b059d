package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// These tests cover rare ways in which a run can miss an effect. The simulated worlds
// of internal/test/world reach each of them only once in hundreds.

// A payer is one run, whose refunds need no approval of their own.
type payer struct {
	*rig
	turn  requestlog.TurnKey
	id    string
	heard []requestlog.CallID
}

func (r *rig) payer(turn requestlog.TurnKey, id string) *payer {
	r.gate("s", turn)
	return &payer{rig: r, turn: turn, id: id}
}

func (p *payer) asks(why string, changes ...func(*engine.Proposal)) lineage.Call {
	p.Helper()
	proposal := refund("s", fmt.Sprintf(`{"why":%q}`, why))
	proposal.Turn, proposal.Run, proposal.Heard, proposal.NoApproval = p.turn, p.id, p.heard, true
	for _, change := range changes {
		change(&proposal)
	}
	call := p.propose(proposal)
	if call.Replay {
		p.heard = append(p.heard, call.ID)
	}
	return call
}

func (p *payer) runs(call lineage.Call) lineage.Call {
	p.Helper()
	_, err := p.StartCall(p.ctx, call.ID, p.id, 0)
	p.ok(err)
	call, err = p.FinishCall(p.ctx, call.ID, p.id, negotiation.CallSucceeded, json.RawMessage(`"paid"`))
	p.ok(err)
	p.heard = append(p.heard, call.ID)
	return call
}

func (r *rig) names(call lineage.Call, state negotiation.CallState, of lineage.Call) {
	r.Helper()
	if call.State != state || !strings.Contains(call.Message, string(of.Args)) {
		r.Errorf("want a call that is %s and names %s, got one that is %s: %s", state, of.Args, call.State, call.Message)
	}
}

func withKey(p *engine.Proposal)      { p.Key = "k" }
func withApproval(p *engine.Proposal) { p.NoApproval = false }
func reopening(p *engine.Proposal)    { p.Reopen = 1 }

func TestARetryThatIsTurnedAwayHearsOfWhatRan(t *testing.T) {
	r := newRig(t)
	first, retry := r.payer("m1", "first"), r.payer("m1", "retry")
	paid := first.runs(first.asks("broken"))
	r.answer(first.asks("late", withApproval).Request, negotiation.DenyCall)
	r.names(retry.asks("late"), negotiation.CallDenied, paid)
	r.gate("s", "m2")
	r.names(retry.asks("it broke"), negotiation.CallTurnOver, paid)
}

func TestAYesClearsOnlyWhatItsCardShowed(t *testing.T) {
	r := newRig(t)
	first, retry := r.payer("m1", "first"), r.payer("m1", "retry")
	keyed := first.asks("broken", withKey, withApproval)
	other := retry.asks("late", withApproval)
	r.answer(other.Request, negotiation.AllowOnce)
	r.answer(keyed.Request, negotiation.AllowOnce)
	retry.runs(other)
	first.runs(keyed)
	r.names(retry.asks("it broke", withKey), negotiation.CallPending, keyed)
}

func TestADuplicateStaysOneInTheNextTurn(t *testing.T) {
	for _, why := range []string{"it broke", "it is damaged"} {
		r := newRig(t)
		advance := r.setClock()
		first, retry := r.payer("m1", "first"), r.payer("m1", "retry")
		paid := first.runs(first.asks("broken"))
		retry.asks("it broke")
		next := r.payer("m2", "next")
		r.names(next.asks(why), negotiation.CallPending, paid)
		advance(25 * time.Hour)
		r.names(next.asks(why, reopening), negotiation.CallPending, paid)
	}
}

func TestARunKnowsNothingOfARoundThatAnotherReopened(t *testing.T) {
	r := newRig(t)
	advance := r.setClock()
	first, retry := r.payer("m1", "first"), r.payer("m1", "retry")
	first.asks("broken", withApproval)
	advance(25 * time.Hour)
	reopened := retry.asks("broken", reopening)
	r.answer(reopened.Request, negotiation.AllowOnce)
	retry.runs(reopened)
	r.names(first.asks("it broke"), negotiation.CallPending, reopened)
}

func TestADuplicateThatWasDeniedUnaskedStaysDenied(t *testing.T) {
	r := newRig(t)
	first, retry := r.payer("m1", "first"), r.payer("m1", "retry")
	paid := first.runs(first.asks("broken"))
	r.answer(first.asks("late", withApproval).Request, negotiation.Deny)
	retry.asks("it broke")
	retry.asks("broken")
	r.names(r.payer("m1", "third").asks("it broke"), negotiation.CallDenied, paid)
}

func TestAnEditKeepsRefusalsAndTheOrderInWhichCallsRan(t *testing.T) {
	r := newRig(t)
	first := r.payer("m1", "first")
	asked, unasked := first.asks("broken", withApproval), first.asks("late")
	first.runs(unasked)
	r.answer(asked.Request, negotiation.AllowOnce)
	first.runs(asked)
	r.answer(first.asks("greedy", withApproval).Request, negotiation.DenyCall)
	r.gate("s", "m2")
	_, err := r.BeginGated(r.ctx, engine.GatedTurn{Session: "s", Key: "m1", Input: "refund me, please", Edit: true})
	r.ok(err)
	edited := &payer{rig: r, turn: "m1", id: "edited"}
	r.names(edited.asks("late"), negotiation.CallDone, asked)
	r.same(edited.asks("greedy").State, "denied")
}

func TestAFinishCanBeRepeatedAfterAnEditRecalledItsCall(t *testing.T) {
	r := newRig(t)
	advance := r.setClock()
	r.gate("s", "m1")
	finish := func(call lineage.Call, attempt, result string) error {
		_, err := r.FinishCall(r.ctx, call.ID, attempt, negotiation.CallSucceeded, []byte(result))
		return err
	}
	paid := r.started(refund("s", `{}`))
	r.ok(finish(paid, "w", `"paid"`))
	mail := refund("s", `{}`)
	mail.Tool = "mail"
	settled := r.started(mail)
	advance(time.Hour)
	_, err := r.ResolveCall(r.ctx, settled.ID, requestlog.Happened, engine.Operator{})
	r.ok(err)
	for _, later := range []requestlog.TurnKey{"m2", "m3"} {
		r.gate("s", later)
		_, err = r.BeginGated(r.ctx, engine.GatedTurn{Session: "s", Key: "m1", Input: "Edited after " + string(later), Edit: true})
		r.ok(err)
		before := len(r.frames("s"))
		r.ok(finish(paid, "w", `"paid"`))
		r.is(finish(paid, "w", `"other"`), engine.ErrNotHolder)
		r.is(finish(paid, "other", `"paid"`), engine.ErrNotHolder)
		r.ok(finish(settled, "w", ""))
		r.is(finish(settled, "w", `"news that comes too late"`), engine.ErrNotHolder)
		r.same(len(r.frames("s"))-before, "0")
	}
}

func TestAFindingIsForTheRoundThatWasSeen(t *testing.T) {
	r := newRig(t)
	advance := r.setClock()
	first := r.payer("m1", "first")
	call := first.asks("broken")
	loseIt := func(attempt string) error {
		_, err := r.StartCall(r.ctx, call.ID, attempt, time.Minute)
		r.ok(err)
		advance(time.Hour)
		_, err = r.ResolveCall(r.ctx, call.ID, requestlog.NotHappened, engine.Operator{Round: 1})
		return err
	}
	r.ok(loseIt("w1"))
	r.answer(first.asks("broken", reopening).Request, negotiation.AllowOnce)
	r.is(loseIt("w2"), engine.ErrChanged)
}

func TestAReplayOfAnApprovedDuplicateClearsNothing(t *testing.T) {
	r := newRig(t)
	first, second := r.payer("m1", "first"), r.payer("m1", "second")
	paid := first.runs(first.asks("broken"))
	other := second.asks("late")
	r.answer(other.Request, negotiation.AllowOnce)
	second.runs(other)

	retry := r.payer("m1", "retry")
	retry.asks("late")
	r.names(retry.asks("it broke"), negotiation.CallPending, paid)

	// The run that got the yes, and each resumption of it, is not asked about that call again.
	resumed := &payer{rig: r, turn: "m1", id: "resumed", heard: second.heard}
	r.same(resumed.asks("lost", func(p *engine.Proposal) { p.Resumes = "second" }).State, "allowed")
	again := &payer{rig: r, turn: "m1", id: "again", heard: second.heard}
	r.same(again.asks("stolen", func(p *engine.Proposal) { p.Resumes = "resumed" }).State, "allowed")
}

func TestAHarmlessToolIsNeverADuplicate(t *testing.T) {
	r := newRig(t)
	run, harmless := r.payer("m1", "first"), func(p *engine.Proposal) { p.Repeatable = true }
	run.runs(run.asks("ping", harmless))
	again := run.asks("ping", harmless)
	r.same([]any{again.Repeat, again.State}, "[1 allowed]")
}

func TestAWaitForOneRoundEndsWithIt(t *testing.T) {
	r := newRig(t)
	run := r.payer("m1", "first")
	running, err := r.StartCall(r.ctx, run.asks("broken").ID, "w1", 0)
	r.ok(err)
	_, err = r.FinishCall(r.ctx, running.ID, "w1", negotiation.CallNotHappened, nil)
	r.ok(err)
	run.asks("broken", reopening)
	call, err := r.WaitRound(r.ctx, running.ID, running.Round)
	r.ok(err)
	r.same([]any{call.State, call.Round}, "[pending 2]")
}

func TestAFrameworksIDNamesOneCall(t *testing.T) {
	r := newRig(t)
	run := r.payer("m1", "first")
	as := func(ref string) requestlog.CallID {
		return run.asks("broken", withApproval, func(p *engine.Proposal) { p.Ref = ref }).ID
	}
	first := as("call_1")
	r.same([]bool{as("call_2") == first, as("call_1") == first}, "[false true]")
}

func TestAResumedRunHasHeardWhatCameBeforeItsCall(t *testing.T) {
	r := newRig(t)
	first, resumed := r.payer("m1", "first"), r.payer("m1", "resumed")
	saved := func(p *engine.Proposal) { p.Ref = "call_2" }
	first.runs(first.asks("broken"))
	first.runs(first.asks("late", saved))
	r.same([]any{resumed.asks("late", saved).Replay, resumed.asks("lost").State}, "[true allowed]")
}
