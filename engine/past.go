package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// view returns the session as it would stand after recovery and with every
// deadline applied, and whether recovery has anything to do. It is never stored.
func (s *session) view() (d *draft, unrecovered bool) {
	d = new(s.newDraft())
	unrecovered = d.takeOver() == nil && len(d.frames) > 0
	d.expire()
	return d, unrecovered
}

// turnAt returns a view of the turn that holds a record, as it stands or ended.
func (e *Engine) turnAt(ctx context.Context, record requestlog.Checkpoint) (d *draft, _ error) {
	err := e.with(ctx, record.Session, func(s *session) error {
		d, _ = s.view()
		return d.err
	})
	if err != nil || record.Seq >= d.Outline().Seq {
		return d, err
	}
	ended, err := e.endOfTurn(ctx, record, d.Outline().Seq)
	return d.past(&ended), err
}

// endOfTurn returns the last state of the turn that holds a record. The record
// numbered next, which comes later, begins another turn.
func (e *Engine) endOfTurn(ctx context.Context, record requestlog.Checkpoint, next requestlog.Seq) (lineage.State, error) {
	state, err := lineage.Restore(e.codec, record, e.store.Newest(ctx, record.Session, record.Seq))
	if err != nil || state.Outline().Status.Over() {
		return state, err
	}
	for f, err := range requestlog.Oldest(ctx, e.store, record.Session, record.Seq, next-1) {
		if err == nil {
			state, _, err = state.Fold(e.codec, f)
		}
		if err != nil || state.Outline().Status.Over() {
			return state, err
		}
	}
	return lineage.State{}, fmt.Errorf("%w: a turn of session %q has no end", requestlog.ErrDamaged, record.Session)
}

// RecentCalls returns at most limit of the session's gated calls of one tool,
// newest first. It looks through the last 100 turns.
func (e *Engine) RecentCalls(ctx context.Context, id requestlog.SessionID, tool string, limit int) (calls []lineage.GatedCall, _ error) {
	var d *draft
	err := e.with(ctx, id, func(s *session) error {
		d, _ = s.view()
		return errors.Join(s.exists(), d.err)
	})
	if err != nil {
		return nil, err
	}
	for range maxRecentTurns {
		for _, call := range slices.Backward(d.gatedCalls(false)) {
			if call.Tool == tool && len(calls) < limit {
				calls = append(calls, copyGated(call))
			}
		}
		if len(calls) >= limit || d.Outline().Seq <= 1 {
			break
		}
		last, err := requestlog.At(ctx, e.store, id, d.Outline().Seq-1)
		if err != nil {
			return nil, err
		}
		state, err := lineage.Restore(e.codec, last.Checkpoint(), e.store.Newest(ctx, id, last.Seq()))
		if err != nil {
			return nil, err
		}
		d = d.past(&state)
	}
	return calls, nil
}
