package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A Report is what [Engine.Verify] found to be sound.
type Report struct{ Sessions, Records int }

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
	if store, ok := e.store.(interface{ Check(context.Context) error }); ok {
		wg.Go(func() { note(Report{}, store.Check(ctx)) })
	}
	heads := make(chan requestlog.Head, maxFaults)
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for head := range heads {
				note(Report{1, int(head.Checkpoint.Seq)}, e.verify(ctx, head))
			}
		})
	}
	for head, err := range e.store.Sessions(ctx, requestlog.Idle) {
		if err != nil {
			note(Report{}, err)
		} else {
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
			state, _, err = state.Fold(e.codec, f)
		}
		if err != nil {
			return err
		}
	}
	if state.Head() != at || state.Activity() != head.Activity {
		return fmt.Errorf("%w: the head of session %q is not its last record", requestlog.ErrDamaged, at.Session)
	}
	return nil
}
