package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Summary is how a session stands. A segment whose host is gone is shown as
// recovery will leave it.
type Summary struct {
	Session requestlog.SessionID  `json:"session,omitzero"`
	Head    requestlog.Checkpoint `json:"head,omitzero"`
	Time    time.Time             `json:"time,omitzero"` // of its last record
	Turn    lineage.Turn          `json:"turn,omitzero"` // its latest; zero if it has had none, or cannot be read
	Denial  *lineage.Denial       `json:"denial,omitzero"`
	Request *lineage.Request      `json:"request,omitzero"` // the turn's last
	Pending *lineage.Request      `json:"pending,omitzero"` // the same, if it awaits an answer
	InDoubt []lineage.Call        `json:"in_doubt,omitzero"`
	Parked  *lineage.Parked       `json:"parked,omitzero"`
	// Unrecovered means that the log does not yet say that the host died.
	Unrecovered bool `json:"unrecovered,omitzero"`
}

// Ready reports whether a supervisor should continue the turn now. It should
// not if the turn is running, was stopped, is parked or awaits an answer.
func (s Summary) Ready() bool {
	status := s.Turn.Status
	return s.Turn.ID != "" && !status.Over() && status != negotiation.Running && status != negotiation.Stopped &&
		s.Parked == nil && s.Pending == nil
}

// Summary returns how a session stands. One whose records cannot be trusted is
// reported as parked.
func (e *Engine) Summary(ctx context.Context, id requestlog.SessionID) (Summary, error) {
	sum := Summary{Session: id}
	err := e.with(ctx, id, func(s *session) error {
		if s.state.Head().Seq == 0 {
			return fmt.Errorf("session %q: %w", id, requestlog.ErrNotFound)
		}
		sum.Head, sum.Time = s.state.Head(), s.state.Time()
		c := s.newDraft() // never stored
		sum.Unrecovered = c.takeOver() == nil && len(c.frames) > 0
		sum.Turn, sum.Denial, sum.InDoubt = copyTurn(c.Turn()), copyOf(c.Denial()), copyCalls(c.InDoubt())
		sum.Request, sum.Pending = copyRequest(c.LastRequest()), copyRequest(c.Pending())
		if c.err != nil || c.Activity() != requestlog.Unfinished {
			return cmp.Or(c.err, s.retired())
		}
		return obstacle(&c.State, "")
	})
	if p, ok := errors.AsType[*lineage.Parked](err); ok {
		sum.Parked, err = p, nil
	}
	return sum, err
}

// Sessions yields, in any order, each session that is at least this active.
// After an error about one it goes on to the others.
func (e *Engine) Sessions(ctx context.Context, atLeast requestlog.Activity) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		for head, err := range e.store.Sessions(ctx, atLeast) {
			var sum Summary
			if err == nil {
				sum, err = e.Summary(ctx, head.Checkpoint.Session)
			}
			if !yield(sum, err) || err != nil && !ofOneSession(err) {
				return
			}
		}
	}
}

// Unfinished lists the sessions whose turn is unfinished, oldest first. If some
// cannot even be named, it returns the rest with an error.
func (e *Engine) Unfinished(ctx context.Context) (list []Summary, err error) {
	for sum, sessionErr := range e.Sessions(ctx, requestlog.Unfinished) {
		if err = errors.Join(err, sessionErr); sessionErr == nil && !sum.Turn.Status.Over() {
			list = append(list, sum)
		}
	}
	slices.SortFunc(list, func(a, b Summary) int { return a.Time.Compare(b.Time) })
	return list, err
}

// Pending lists the requests that await an answer, oldest first. It fails as
// [Engine.Unfinished] does.
func (e *Engine) Pending(ctx context.Context) (list []lineage.Request, err error) {
	sessions, err := e.Unfinished(ctx)
	for _, sum := range sessions {
		if sum.Pending != nil {
			list = append(list, *sum.Pending)
		}
	}
	slices.SortStableFunc(list, func(a, b lineage.Request) int { return a.Time.Compare(b.Time) })
	return list, err
}

// Request returns a request of any turn, with its outcome if it has one, or
// [requestlog.ErrNotFound]. Its session says whose it is to answer.
func (e *Engine) Request(ctx context.Context, id requestlog.RequestID) (lineage.Request, error) {
	latest, err := e.lookup(ctx, id)
	if err != nil {
		return lineage.Request{}, err
	}
	state, err := lineage.Restore(e.codec, latest.Checkpoint(), e.store.Newest(ctx, latest.Session, latest.Seq))
	if err != nil {
		return lineage.Request{}, err
	}
	if r := state.Request(id); r != nil {
		return *r, nil
	}
	return lineage.Request{}, fmt.Errorf("%w: the id of request %q leads to another record", requestlog.ErrDamaged, id)
}
