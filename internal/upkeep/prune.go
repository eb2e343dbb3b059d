package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// Prunable returns the heads of the finished sessions, of those named or of all,
// whose last record is from before the cutoff. Each has been verified, since
// damage could make a session look finished.
func (j *Job) Prunable(ctx context.Context, store requestlog.Store, cutoff time.Time, ids ...requestlog.SessionID) (heads []requestlog.Checkpoint, err error) {
	if len(ids) == 0 {
		if ids, err = sessions(ctx, store); err != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		state, err := j.walk(ctx, store, id, func(requestlog.Frame) error { return nil })
		if err != nil {
			return nil, err
		}
		pruned := state.Parked() != nil && state.Parked().Reason == lineage.SessionPruned
		if state.Activity() == requestlog.Idle && state.Time().Before(cutoff) && !pruned {
			heads = append(heads, state.Head())
		}
	}
	return heads, nil
}

// Prune replaces each session, if it still has that head, by one record that
// bars its id. It closes a bbolt log, whose file it replaces to give space back.
func (j *Job) Prune(ctx context.Context, store requestlog.Store, heads []requestlog.Checkpoint) (did Count, err error) {
	prune := func(head requestlog.Checkpoint, put func(requestlog.Frame) error) error {
		tombstone, err := j.tombstone(ctx, store, head)
		if err == nil {
			err = put(tombstone)
		}
		if err == nil {
			did = Count{Sessions: did.Sessions + 1, Records: did.Records + int(head.Seq)}
		}
		return err
	}
	if len(heads) == 0 {
		return did, nil
	}
	switch log := store.(type) {
	case *requestlog.Bolt:
		err = replace(log, func(draft string) error {
			return j.build(ctx, draft, func(w *writer) error { return j.copyExcept(ctx, log, w.sink, heads, prune) })
		})
	case interface {
		Prune(context.Context, requestlog.Checkpoint, requestlog.Frame) error
	}:
		for _, head := range heads {
			err := prune(head, func(f requestlog.Frame) error { return log.Prune(ctx, head, f) })
			if err != nil && !errors.Is(err, requestlog.ErrMoved) { // a conflict: it is in use again
				return did, err
			}
		}
	default:
		err = fmt.Errorf("a %T cannot be pruned", store)
	}
	return did, err
}

// copyExcept copies every session but those of heads, which are in order of id.
func (j *Job) copyExcept(ctx context.Context, log *requestlog.Bolt, to sink, heads []requestlog.Checkpoint,
	instead func(requestlog.Checkpoint, func(requestlog.Frame) error) error) error {
	if err := log.Check(ctx); err != nil { // what the old indexes hide, the new file would lack
		return err
	}
	ids, err := sessions(ctx, log)
	put := func(f requestlog.Frame) error { return to.Add(ctx, f) }
	for _, id := range ids {
		if len(heads) > 0 && heads[0].Session == id {
			err, heads = instead(heads[0], put), heads[1:]
		} else {
			_, err = j.walk(ctx, log, id, put)
		}
		if err != nil {
			break
		}
	}
	return err
}

// tombstone keeps the session's last time, so that it does not become the latest.
func (j *Job) tombstone(ctx context.Context, store requestlog.Store, head requestlog.Checkpoint) (requestlog.Frame, error) {
	last, err := requestlog.At(ctx, store, head.Session, head.Seq)
	if err != nil {
		return last, err
	}
	_, _, f, err := lineage.Empty(head.Session).Extend(j.Codec, &requestlog.Retired{Why: requestlog.Pruned}, last.Time())
	return f, err
}
