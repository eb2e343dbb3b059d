// Package upkeep does an operator's jobs on a whole log: export, import, backup,
// restore, prune and salvage. Every record that a job adds to another log goes through
// the fold, so none can lose a denial or revive a grant.
//
// A job that changes a bbolt log builds a new file and then renames it,
// so one that fails or is killed leaves the old file whole.
package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/turnstate/turnstate/internal/retire"
	"github.com/turnstate/turnstate/internal/upkeep/legacy"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A Job holds what every job needs.
type Job struct {
	Codec requestlog.Codec
	// DateOrder says how ImportLegacy reads a date such as 01/02/2026.
	DateOrder legacy.DateOrder
	// Warn is told of what Prune could not tidy away, such as a temporary folder.
	Warn func(message string)
	// Sweep, if set, is the engine's. Prune calls it often, so that the index keeps up.
	Sweep func(context.Context) error
	// Progress counts the records handled so far.
	Progress atomic.Int64
}

// A Count is how much a job did. The counters of limits are no sessions.
type Count struct {
	Sessions int `json:"sessions"`
	Records  int `json:"records"`
}

// headsOf returns the heads of the named sessions. With none named it returns them
// all, in an order that is the same for every store.
func headsOf(ctx context.Context, store requestlog.Store, ids ...requestlog.SessionID) (heads []requestlog.Checkpoint, _ error) {
	for _, id := range ids {
		head, err := store.Head(ctx, id)
		if err != nil {
			return nil, err
		}
		heads = append(heads, head.Checkpoint)
	}
	if len(ids) > 0 {
		return heads, nil
	}
	for head, err := range store.Sessions(ctx, requestlog.Idle) {
		if err != nil {
			return nil, err
		}
		heads = append(heads, head.Checkpoint)
	}
	slices.SortFunc(heads, func(a, b requestlog.Checkpoint) int { return cmp.Compare(a.Session, b.Session) })
	return heads, nil
}

// copySession gives each of a session's frames to visit, once it is verified. It holds
// them back until it has them all, so that it can start again if the session is pruned
// or erased meanwhile. Only one that is too large to hold fails in that case.
func (j *Job) copySession(ctx context.Context, store requestlog.Store, head requestlog.Checkpoint, visit func(requestlog.Frame) error) error {
	var held []requestlog.Frame
	size := 0
	release := func() (err error) {
		for ; len(held) > 0 && err == nil; held = held[1:] {
			err = visit(held[0])
		}
		return err
	}
	_, err := j.walkTo(ctx, store, head, func(f requestlog.Frame, _ requestlog.Body) error {
		if held, size = append(held, f), size+len(f.Bytes()); size > maxHeldBytes {
			return release()
		}
		return nil
	})
	if err == nil {
		return release()
	}
	switch now, replaced := retire.Replaced(ctx, store, j.Codec, head); {
	case !replaced:
		return err
	case size > maxHeldBytes:
		return fmt.Errorf("session %q was pruned or erased while it was being copied; try again", head.Session)
	default:
		return j.copySession(ctx, store, now.Checkpoint, visit)
	}
}

// walkTo gives each record up to head to visit, once it is verified, and returns the state after the last.
func (j *Job) walkTo(ctx context.Context, store requestlog.Store, head requestlog.Checkpoint, visit func(requestlog.Frame, requestlog.Body) error) (lineage.State, error) {
	id := head.Session
	state := lineage.Empty(id)
	for f, err := range requestlog.Oldest(ctx, store, id, 0, head.Seq) {
		var r requestlog.Record
		if err == nil {
			r, err = state.Fold(j.Codec, f)
		}
		if err == nil {
			err = visit(f, r.Body)
		}
		if err != nil {
			return state, err
		}
		j.Progress.Add(1)
	}
	if state.Head() != head {
		return state, fmt.Errorf("%w: the head of session %q is not its last record", requestlog.ErrDamaged, id)
	}
	return state, nil
}
