package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// Answer records a client's explicit answer, wakes whoever waits for it, and
// returns the outcome once it is durable. An approval that the boundary or the
// policy forbids by now is recorded as a conflict, and grants nothing.
//
// The first outcome wins: a later answer fails with [*Settled], unless it
// repeats the winning decision. The exception is a deny of a request that merely
// closed, which counts for as long as its turn is unfinished.
func (e *Engine) Answer(ctx context.Context, id requestlog.RequestID, a negotiation.Answer) (negotiation.Outcome, error) {
	if err := a.Validate(); err != nil {
		return negotiation.Outcome{}, as(ErrInvalid, err)
	}
	r, err := e.lookup(ctx, id)
	if err != nil {
		return negotiation.Outcome{}, err
	}
	return e.answer(ctx, r.Session, id, a)
}

func (e *Engine) answer(ctx context.Context, in requestlog.SessionID, id requestlog.RequestID, a negotiation.Answer) (negotiation.Outcome, error) {
	var won negotiation.Outcome
	err := e.update(ctx, in, func(d *draft) (err error) {
		if d.Accepts(id, a.Decision) {
			d.answer(d.Request(id), a)
		}
		won, err = d.outcome(ctx, id)
		return err
	})
	switch {
	case err != nil:
		return negotiation.Outcome{}, err
	case won.Answer.Decision != a.Decision:
		return negotiation.Outcome{}, &Settled{Request: id, Outcome: won}
	}
	return won, nil
}

// answer is the only place that writes an approval or a denial.
func (d *draft) answer(r *lineage.Request, a negotiation.Answer) {
	answered := &requestlog.Answered{Request: r.ID, Answer: a}
	if stored, x := d.Boundary(), r.Question.Expansion; a.Decision.Approves() {
		next := stored.Grant(x, a.Decision)
		next.Revision++
		if verdict, _ := d.inForce().Judge(x); verdict != negotiation.Conflict && next.Validate() == nil {
			answered.Boundary = &next
		}
	}
	d.add(answered)
	d.closePending(negotiation.Aborted) // another request, after a late denial
}

// inForce returns the live boundary.
func (d *draft) inForce() negotiation.Boundary {
	if g := d.session.live; g != nil {
		return g.live(&d.State)
	}
	return d.session.engine.config.Policy.Over(d.Boundary())
}

// outcome returns how a request of this turn, or of an earlier one, ended.
func (d *draft) outcome(ctx context.Context, id requestlog.RequestID) (negotiation.Outcome, error) {
	if r := d.Request(id); r != nil && r.Outcome.Class != "" {
		return r.Outcome, nil
	}
	r, err := d.session.engine.lookup(ctx, id)
	if err != nil {
		return negotiation.Outcome{}, err
	}
	if settled, ok := r.Body.(interface{ Outcome() negotiation.Outcome }); ok {
		return settled.Outcome(), nil
	}
	return negotiation.Outcome{}, fmt.Errorf("request %s can take no answer, and has no outcome", id)
}

// lookup returns the latest record about a request.
func (e *Engine) lookup(ctx context.Context, id requestlog.RequestID) (requestlog.Record, error) {
	f, err := e.store.Lookup(ctx, id.Key())
	if errors.Is(err, requestlog.ErrNotFound) {
		err = fmt.Errorf("request %q: %w", id, requestlog.ErrNotFound)
	}
	if err != nil {
		return requestlog.Record{}, err
	}
	return e.codec.Open(f)
}

// Steer durably adds user input to the session's unfinished turn, running or
// not. It is not a new turn, so a denial stands. If the turn is over, the error
// is [ErrFinished].
func (e *Engine) Steer(ctx context.Context, session requestlog.SessionID, input string) error {
	if err := within("the input", len(input), maxEntry); err != nil {
		return err
	}
	return e.update(ctx, session, func(d *draft) error {
		if err := d.unfinished(); err != nil {
			return err
		}
		d.add(&requestlog.Steered{Input: []byte(input)})
		return nil
	})
}
