package turnstate

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/errcode"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A localGate is an engine in this process.
type localGate struct{ engine *engine.Engine }

func (g localGate) begin(ctx context.Context, t engine.GatedTurn) (engine.TurnReport, error) {
	report, err := g.engine.BeginGated(ctx, t)
	return report, withCode(ctx, err)
}

func (g localGate) end(ctx context.Context, session requestlog.SessionID, key requestlog.TurnKey) error {
	_, err := g.engine.EndGated(ctx, session, key)
	return withCode(ctx, err)
}

func (g localGate) ask(ctx context.Context, p engine.Proposal) (lineage.Call, error) {
	call, err := g.engine.AskCall(ctx, p)
	return call, withCode(ctx, err)
}

func (g localGate) giveBack(ctx context.Context, p engine.Proposal) error {
	return withCode(ctx, g.engine.GiveBack(ctx, p))
}

func (g localGate) wait(ctx context.Context, p engine.Proposal, seen lineage.Call) (lineage.Call, error) {
	if _, err := g.engine.WaitRound(ctx, seen.ID, seen.Round); err != nil {
		return lineage.Call{}, withCode(ctx, err)
	}
	return g.ask(ctx, p)
}

func (g localGate) start(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) (lineage.Call, error) {
	call, err := g.engine.StartCall(ctx, id, attempt, lease)
	return call, withCode(ctx, err)
}

func (g localGate) renew(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) error {
	_, err := g.engine.RenewCall(ctx, id, attempt, lease)
	return withCode(ctx, err)
}

func (g localGate) finish(ctx context.Context, id requestlog.CallID, attempt string, status negotiation.CallStatus, result json.RawMessage) (lineage.Call, error) {
	call, err := g.engine.FinishCall(ctx, id, attempt, status, result)
	return call, withCode(ctx, err)
}

// withCode gives an engine's error the code that a server would give it.
func withCode(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	e := &Error{Code: string(errcode.Of(err)), text: errorPrefix + err.Error(), cause: err, field: errcode.FieldOf(err)}
	if refused, ok := errors.AsType[*engine.CallError](err); ok {
		e.Call = callOf(refused.Call)
	}
	return e
}
