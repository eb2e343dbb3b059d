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
		return negotiation.Outcome{}, err
	}
	r, err := e.lookup(ctx, id)
	if err != nil {
		return negotiation.Outcome{}, err
	}
	var outcome negotiation.Outcome
	err = e.with(ctx, r.Session, func(s *session) (err error) {
		if err := s.answer(ctx, id, a); err != nil {
			return err
		}
		outcome, err = s.outcome(ctx, &s.state, id)
		return err
	})
	return outcome, err
}

func (s *session) answer(ctx context.Context, id requestlog.RequestID, a negotiation.Answer) error {
	return s.commit(ctx, func(c *commit) error {
		if c.Accepts(id, a.Decision) {
			c.answer(c.Request(id), a)
			return nil
		}
		won, err := s.outcome(ctx, &c.State, id)
		if err == nil && won.Answer.Decision != a.Decision {
			return &Settled{Request: id, Outcome: won}
		}
		return err
	})
}

// answer is the only place that writes an approval or a denial.
func (c *commit) answer(r *lineage.Request, a negotiation.Answer) {
	answered := &requestlog.Answered{Request: r.ID, Answer: a}
	if stored, x := c.Boundary(), r.Question.Expansion; a.Decision.Approves() {
		next := stored.Grant(x, a.Decision)
		next.Revision++
		if verdict, _ := c.inForce().Judge(x); verdict != negotiation.Conflict && next.Validate() == nil {
			answered.Boundary = &next
		}
	}
	c.add(answered)
	c.closePending(negotiation.Aborted) // another request, after a late denial
}

// inForce returns the live boundary.
func (c *commit) inForce() negotiation.Boundary {
	if g := c.session.live; g != nil {
		return g.live(&c.State)
	}
	return c.session.engine.config.Policy.Over(c.Boundary())
}

// outcome returns how a request of this turn, or of an earlier one, ended.
func (s *session) outcome(ctx context.Context, state *lineage.State, id requestlog.RequestID) (negotiation.Outcome, error) {
	if r := state.Request(id); r != nil && r.Outcome.Class != "" {
		return r.Outcome, nil
	}
	if err := s.retired(); err != nil {
		return negotiation.Outcome{}, err
	}
	r, err := s.engine.lookup(ctx, id)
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
// not. It is not a new turn, so a denial stands.
func (e *Engine) Steer(ctx context.Context, session requestlog.SessionID, input string) error {
	if err := within("the input", len(input), maxEntry); err != nil {
		return err
	}
	return e.update(ctx, session, func(c *commit) error {
		c.add(&requestlog.Steered{Input: []byte(input)})
		return nil
	})
}
