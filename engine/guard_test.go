package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func TestAGuardedFunctionHasItsOwnLease(t *testing.T) {
	r := newRig(t)
	advance := r.setClock()
	turn := engine.GatedTurn{Session: "s", Key: "m1"}
	var states []negotiation.CallState
	slow := func(context.Context, requestlog.CallID, struct{}) (int, error) {
		for range 2 {
			advance(40 * time.Minute)
			states = append(states, r.propose(refund("s", `{}`)).State)
		}
		return 0, nil
	}
	_, err := engine.Guard(r.Engine, "refund", slow, engine.GuardLease(25*time.Hour))(r.ctx, turn, struct{}{})
	r.is(err, engine.ErrInvalid) // at once, and not after an answer

	r.gate("s", "m1")
	r.answer(r.propose(refund("s", `{}`)).Request, negotiation.AllowOnce)
	_, err = engine.Guard(r.Engine, "refund", slow, engine.GuardLease(time.Hour))(r.ctx, turn, struct{}{})
	r.ok(err)
	r.same(states, "[running in_doubt]")
}

func TestAnInnerCallThatHadNoEffectSaysNothingOfTheOuter(t *testing.T) {
	type order struct{ ID string }
	for name, c := range map[string]struct {
		inner negotiation.Decision
		own   error // what the outer function says of itself
		want  string
	}{
		"undone":              {negotiation.AllowOnce, nil, "[done unknown false false]"},
		"denied":              {negotiation.DenyCall, nil, "[done unknown false false]"},
		"denied, and says so": {negotiation.DenyCall, engine.ErrNotHappened, "[closed  true true]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.gate("s", "m1")
			r.answer(r.propose(refund("s", `{"ID":"outer"}`)).Request, negotiation.AllowOnce)
			r.answer(r.propose(refund("s", `{"ID":"inner"}`)).Request, c.inner)
			turn := engine.GatedTurn{Session: "s", Key: "m1"}
			inner := engine.Guard(r.Engine, "refund", func(context.Context, requestlog.CallID, order) (int, error) {
				return 0, engine.ErrNotHappened
			})
			outer := engine.Guard(r.Engine, "refund", func(ctx context.Context, _ requestlog.CallID, _ order) (int, error) {
				_, err := inner(ctx, turn, order{"inner"})
				return 0, errors.Join(c.own, fmt.Errorf("after paying: %w", err))
			})
			_, err := outer(r.ctx, turn, order{"outer"})
			call := r.propose(refund("s", `{"ID":"outer"}`))
			r.same([]any{call.State, call.Status, errors.Is(err, engine.ErrNotHappened), errors.Is(err, engine.ErrNotAllowed)}, c.want)
		})
	}
}
