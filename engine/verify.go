package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A Report is what [Engine.Verify] found to be sound.
type Report struct{ Sessions, Records int }

// reportOf counts one chain. A limit's counter has records, but is no session.
func reportOf(head requestlog.Head) Report {
	if record.IsCounter(head.Checkpoint.Session) {
		return Report{Records: int(head.Checkpoint.Seq)}
	}
	return Report{1, int(head.Checkpoint.Seq)}
}

// Verify folds every record of every session, has the store check its own
// structure if it has the method Check of [requestlog.Bolt], and looks for each
// expected checkpoint. It changes nothing. Its error joins the faults that it
// found, one for each session.
func (e *Engine) Verify(ctx context.Context, expect ...requestlog.Checkpoint) (Report, error) {
	var (
		mu     sync.Mutex
		report Report
		faults []error
		wg     sync.WaitGroup
	)
	note := func(sound Report, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			report = Report{report.Sessions + sound.Sessions, report.Records + sound.Records}
		} else if len(faults) < maxFaults {
			faults = append(faults, err)
		}
	}
	var folded map[requestlog.SessionID]*folding
	if store, ok := e.store.(frameChecker); ok {
		var err error
		folded, err = e.foldInStoredOrder(ctx, store)
		note(Report{}, err)
	} else if store, ok := e.store.(interface{ Check(context.Context) error }); ok {
		wg.Go(func() { note(Report{}, store.Check(ctx)) })
	}
	heads := make(chan requestlog.Head, maxFaults)
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for head := range heads {
				err := e.verify(ctx, head)
				for now, replaced := e.replaced(ctx, head.Checkpoint, err); replaced; now, replaced = e.replaced(ctx, head.Checkpoint, err) {
					head, err = now, e.verify(ctx, now)
				}
				note(reportOf(head), err)
			}
		})
	}
	for head, err := range e.store.Sessions(ctx, requestlog.Idle) {
		switch f := folded[head.Checkpoint.Session]; {
		case err != nil:
			note(Report{}, err)
		case f != nil && f.sound && f.head == head:
			note(reportOf(head), nil)
		default:
			heads <- head
		}
	}
	close(heads)
	for _, checkpoint := range expect {
		note(Report{}, e.holds(ctx, checkpoint))
	}
	wg.Wait()
	return report, errors.Join(faults...)
}

func (e *Engine) verify(ctx context.Context, head requestlog.Head) error {
	at := head.Checkpoint
	state := lineage.Empty(at.Session)
	for f, err := range requestlog.Oldest(ctx, e.store, at.Session, 0, at.Seq) {
		if err == nil {
			_, err = state.Fold(e.codec, f)
		}
		if err != nil {
			return err
		}
	}
	if !endsAt(&state, head) {
		return fmt.Errorf("%w: the head of session %q is not its last record", requestlog.ErrDamaged, at.Session)
	}
	return nil
}

func endsAt(state *lineage.State, head requestlog.Head) bool {
	return state.Head() == head.Checkpoint && state.Activity() == head.Activity
}

// A frameChecker is a store that shows its frames while it checks itself, as
// [requestlog.Bolt] does.
type frameChecker interface {
	CheckFrames(ctx context.Context, visit func(requestlog.Frame)) error
}

// A folding is one session's progress towards its head.
type folding struct {
	head  requestlog.Head
	state *lineage.State // nil before the first record, and once it is decided
	sound bool
}

// foldInStoredOrder folds every session during the store's own check, which
// saves reading each record a second time. It only finds sessions sound. Any other
// is verified again by itself, which names its fault.
func (e *Engine) foldInStoredOrder(ctx context.Context, store frameChecker) (map[requestlog.SessionID]*folding, error) {
	sessions := map[requestlog.SessionID]*folding{}
	for head, err := range e.store.Sessions(ctx, requestlog.Idle) {
		if err == nil { // the caller lists them again, and reports the errors
			sessions[head.Checkpoint.Session] = &folding{head: head}
		}
	}
	return sessions, store.CheckFrames(ctx, func(frame requestlog.Frame) {
		f := sessions[frame.Session()]
		if f != nil && frame.Seq() == 1 {
			f.state = new(lineage.Empty(frame.Session()))
		}
		if f == nil || f.state == nil {
			return
		}
		_, err := f.state.Fold(e.codec, frame)
		if err != nil || frame.Seq() == f.head.Checkpoint.Seq {
			f.sound, f.state = err == nil && endsAt(f.state, f.head), nil
		}
	})
}
