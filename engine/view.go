package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// view returns the session as it would stand after recovery and with every
// deadline applied, and whether recovery has anything to do. It is never stored.
func (s *session) view() (d *draft, unrecovered bool) {
	d = new(s.newDraft())
	unrecovered = d.takeOver() == nil && len(d.frames) > 0
	d.expire()
	d.dropOutdatedGrants()
	return d, unrecovered
}

// turnAt returns a view of the turn that holds a record, as it stands or ended.
func (e *Engine) turnAt(ctx context.Context, record requestlog.Checkpoint) (d *draft, _ error) {
	err := e.with(ctx, record.Session, func(s *session) error {
		d, _ = s.view()
		return d.err
	})
	if err != nil {
		return nil, err
	}
	return d.viewAt(ctx, record)
}

// viewAt returns d itself if its state holds a record. Otherwise it returns a draft
// of the last state that did, to which nothing can be added.
func (d *draft) viewAt(ctx context.Context, record requestlog.Checkpoint) (*draft, error) {
	if record.Seq >= d.First() {
		return d, nil
	}
	e := d.session.engine
	state, err := lineage.Restore(e.codec, record, e.store.Newest(ctx, record.Session, record.Seq))
	if err != nil {
		return nil, err
	}
	return d.lastOfSpan(ctx, state)
}

// lastOfSpan folds an earlier state on, up to the turn that a restore would start from afresh.
func (d *draft) lastOfSpan(ctx context.Context, state lineage.State) (*draft, error) {
	e, session := d.session.engine, d.session.id
	if len(state.Live()) == 0 && !state.Turn().Began.Gated && state.Activity() == requestlog.Idle {
		return d.past(&state), nil // nothing can carry it on
	}
	for f, err := range requestlog.Oldest(ctx, e.store, session, state.Head().Seq, d.First()) {
		next := state
		if err == nil {
			_, err = next.Fold(e.codec, f)
		}
		if err != nil {
			return nil, err
		}
		if next.First() != state.First() {
			return d.past(&state), nil
		}
		state = next
	}
	return nil, fmt.Errorf("%w: a turn of session %q has no end", requestlog.ErrDamaged, session)
}

// past returns a draft of turns that are over. It is never stored.
func (d *draft) past(state *lineage.State) *draft {
	return &draft{State: *state, session: d.session, stored: d.stored, now: d.now, restore: d.restore, policy: d.policy, err: ErrFinished}
}

// latest returns a call of an earlier span as it stands now. One whose outcome was
// still unsettled was recalled since, and its look-up key leads to where it was last.
func (d *draft) latest(ctx context.Context, call lineage.Call) (lineage.Call, error) {
	if call.Status != negotiation.CallUnknown || call.Resolution != "" {
		return call, nil
	}
	last, err := d.session.engine.find(ctx, call.ID.Key(), "call", string(call.ID))
	if errors.Is(err, requestlog.ErrNotFound) { // a segment's, which was never recalled
		return call, nil
	}
	if err == nil {
		d, err = d.viewAt(ctx, last.Checkpoint())
	}
	if err != nil {
		return call, err
	}
	return d.foundCall(call.ID, last.Checkpoint())
}

// whereStarted returns a call as it stands in the span of its last start, and that span.
// A recalled call does not say which attempt that was, so the log is read back to it.
func (d *draft) whereStarted(ctx context.Context, call lineage.Call) (*draft, lineage.Call, error) {
	if !call.Recalled() || !call.Facts.Gated || len(call.Facts.Attempts) > 0 {
		return d, call, nil
	}
	e := d.session.engine
	for f, err := range e.store.Newest(ctx, d.session.id, d.First()) {
		var r requestlog.Record
		if err == nil {
			r, err = e.codec.Open(f)
		}
		if err != nil {
			return nil, call, err
		}
		if start, ok := r.Body.(*record.Claimed); ok && start.Call == call.ID {
			if d, err = d.viewAt(ctx, f.Checkpoint()); err == nil {
				call, err = d.foundCall(call.ID, f.Checkpoint())
			}
			return d, call, err
		}
	}
	return nil, call, fmt.Errorf("%w: call %q ran, and has no start", requestlog.ErrDamaged, call.ID)
}
