package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// giveUp leaves the session as a crash of this host would.
func (s *session) giveUp(cause error) {
	if g := s.live; g != nil {
		g.result, s.live = &Result{Turn: g.began.Turn, Status: negotiation.Interrupted, Why: cause.Error()}, nil
		g.wake()
		s.release()
	}
	if e := s.engine; e.orphans != nil {
		e.orphans.adopt(e, s.id)
	}
}

// orphans are the sessions that this host gave up while a shared store was away.
// Its peers see a live host and leave them alone, so it recovers them itself
// once the store is back.
type orphans struct {
	pause   time.Duration
	mu      sync.Mutex // keeps adopt and stop apart
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

func orphansOf(store requestlog.Store) *orphans {
	lease := store.Info().Lease
	if lease <= 0 {
		return nil
	}
	o := &orphans{pause: min(lease, orphanPause)}
	o.life, o.end = context.WithCancel(context.Background())
	return o
}

func (o *orphans) adopt(e *Engine, id requestlog.SessionID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.life.Err() != nil {
		return
	}
	o.workers.Go(func() {
		for {
			select {
			case <-time.After(o.pause):
			case <-o.life.Done():
				return
			}
			// After an uncertain commit, giveUp has started another worker.
			err := e.update(o.life, id, (*draft).takeOver)
			if err == nil || ofOneSession(err) || errors.Is(err, ErrBusy) || errors.Is(err, requestlog.ErrNotFound) ||
				errors.Is(err, requestlog.ErrUncertain) || errors.Is(err, requestlog.ErrClosed) {
				return
			}
		}
	})
}

func (o *orphans) stop() {
	o.mu.Lock()
	o.end()
	o.mu.Unlock()
	o.workers.Wait()
}
