package engine_test

import (
	"context"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
)

// Otherwise a person could grant something for a call that then does not run.
func TestNobodyIsAskedOnBehalfOfACallThatCannotRun(t *testing.T) {
	r := newRig(t)
	r.config.Policy.Rules.Deny.Actions = []negotiation.Action{negotiation.ToolAction("drop_*")}
	r.restart()
	seg := r.begin("s", "")
	calls := r.step(seg, "drop_table", "ship", "ship")
	r.same(verdictOf(calls[1].AskApproval(r.ctx, negotiation.Expansion{}, true, says(negotiation.DenyCall))), "denied")
	head := r.summary("s").Head

	_, forbidden := calls[0].Ask(r.ctx, mayI("prod"), says(negotiation.Allow))
	_, refused := calls[2].Ask(r.ctx, mayI("prod"), says(negotiation.Allow))
	r.same([]any{verdictOf(forbidden), verdictOf(refused), r.summary("s").Head == head}, "[conflict denied true]")
}

func TestALateRefusalReachesTheRepeatOfItsCall(t *testing.T) {
	for _, decision := range []negotiation.Decision{negotiation.DenyCall, negotiation.Deny, negotiation.DenySession} {
		r := newRig(t)
		seg := r.begin("s", "")
		first := r.step(seg, "ship")[0]
		r.same(verdictOf(first.AskApproval(r.ctx, negotiation.Expansion{}, true, nil)), "closed")
		r.ok(first.Finish(r.ctx, negotiation.CodeClosed, nil))
		closed := r.summary("s").Request.ID

		late := engine.ClientFunc(func(ctx context.Context, _ lineage.Request) (negotiation.Answer, error) {
			_, err := r.Answer(context.WithoutCancel(ctx), closed, negotiation.Answer{Decision: decision, Reason: "Not today."})
			return negotiation.Answer{}, err
		})
		err := r.step(seg, "ship")[0].AskApproval(r.ctx, negotiation.Expansion{}, true, late)
		r.same([]any{verdictOf(err), r.summary("s").Request.Outcome}, "[denied closed: aborted]")
		r.mentions(err, "Not today.")
	}
}
