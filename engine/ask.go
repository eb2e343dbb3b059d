package engine

import (
	"context"
	"errors"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// Ask puts a question to the client on the call's behalf, and waits for the
// outcome. The request is durable before the client sees it, and the outcome
// before Ask returns. With a nil client it closes as unattended.
//
// A nil error means that the expansion is allowed: it was approved or, with the
// zero Outcome, was covered already. Any other outcome is a [*Refusal], as is a
// question that is never put. Concurrent questions queue, and each is judged
// when its time comes.
func (c *Call) Ask(ctx context.Context, q negotiation.Question, client Client) (negotiation.Outcome, error) {
	g := c.segment
	if r := c.takeInherited(); r != nil {
		return c.conclude(r)
	}
	var err error
	if q.Expansion, err = resolveNeed(g.Workspace(), q.Expansion); err == nil {
		err = q.Validate()
	}
	if err != nil {
		return negotiation.Outcome{}, c.Invalid(context.WithoutCancel(ctx), err)
	}
	select {
	case g.queue <- struct{}{}:
		defer func() { <-g.queue }()
	case <-ctx.Done():
	}
	r, err := c.openRequest(ctx, q)
	if r == nil {
		return negotiation.Outcome{}, err
	}
	if r, err = g.await(ctx, r, client); err != nil {
		defer g.lock()()
		return negotiation.Outcome{}, errors.Join(err, c.usable())
	}
	return c.conclude(r)
}

// Ask is [Call.Ask] for a question that belongs to no call. Between steps it is
// a round of its own.
func (g *Segment) Ask(ctx context.Context, q negotiation.Question, client Client) (negotiation.Outcome, error) {
	unlock := g.lock()
	asker := &Call{segment: g, dispatched: g.session.state.Head().Seq}
	between, final := len(g.open) == 0, g.ledger.budget.Final()
	if between {
		g.ledger.budget.NextStep()
	}
	unlock()
	if between && final {
		return negotiation.Outcome{}, ErrFinal
	}
	return asker.Ask(ctx, q, client)
}

// openRequest records the request, or returns nil if it need not or may not be put.
func (c *Call) openRequest(ctx context.Context, q negotiation.Question) (*lineage.Request, error) {
	g := c.segment
	defer g.lock()()
	g.ledger.invalid = nil
	opened := false
	err := c.attempt(context.WithoutCancel(ctx), func(d *draft) error {
		opened = false
		switch missing, refusal := judge(&d.State, g.live(&d.State), q.Expansion); {
		case refusal != nil:
			return refusal
		case missing.IsZero():
			return nil
		case ctx.Err() != nil:
			return notAsked(q.Expansion, "the call was cancelled ("+string(closureOf(ctx))+")")
		}
		if d.unstage(); c.ID != "" && d.Turn().StepClosed {
			return notAsked(q.Expansion, "an earlier request of this step went unanswered").from(d.LastRequest())
		}
		d.add(&requestlog.Requested{Request: newID[requestlog.RequestID](), Call: c.ID, Question: q})
		opened = true
		return nil
	})
	if err != nil || !opened {
		return nil, err
	}
	return g.session.state.LastRequest(), nil
}

// takeInherited returns, once, the request that the call made in an earlier segment.
func (c *Call) takeInherited() *lineage.Request {
	defer c.segment.lock()()
	id := c.inherited
	if c.inherited = ""; id == "" {
		return nil
	}
	return c.segment.session.state.Request(id)
}

// conclude tells the call its request's outcome, and charges for it.
func (c *Call) conclude(r *lineage.Request) (negotiation.Outcome, error) {
	refusal := refusalOf(r.Outcome, r.Question.Expansion)
	if refusal == nil {
		return r.Outcome, nil
	}
	g := c.segment
	defer g.lock()()
	// What was asked for is no secret, even if a hidden call asked.
	asker := Call{Intent: c.Intent, segment: g, dispatched: c.dispatched}
	return r.Outcome, g.ledger.refuse(&asker, refusal.from(r))
}
