package requestlog

import (
	"context"
	"iter"
	"sync"
)

// Wait implements [Store].
func (b *Bolt) Wait(ctx context.Context, session SessionID, after Seq) error {
	for {
		w := b.waiters.join(session) // first, so that no append slips in after the look
		h, err := b.head(ctx, session)
		pending := err == nil && h.Checkpoint.Seq <= after
		if pending {
			select {
			case <-w.moved:
			case <-ctx.Done():
			case <-b.life.Done():
			}
		}
		b.waiters.leave(session, w)
		if !pending {
			return err
		}
	}
}

// waiters wakes only those who wait on a session that moved.
type waiters struct {
	mu sync.Mutex
	on map[SessionID]*watch
}

type watch struct {
	moved   chan struct{}
	members int
}

func (ws *waiters) join(id SessionID) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.on == nil {
		ws.on = map[SessionID]*watch{}
	}
	w := ws.on[id]
	if w == nil {
		w = &watch{moved: make(chan struct{})}
		ws.on[id] = w
	}
	w.members++
	return w
}

func (ws *waiters) leave(id SessionID, w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.members--; w.members == 0 && ws.on[id] == w {
		delete(ws.on, id)
	}
}

func (ws *waiters) wake(ids iter.Seq[SessionID]) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id := range ids {
		if w := ws.on[id]; w != nil {
			close(w.moved)
			delete(ws.on, id)
		}
	}
}
