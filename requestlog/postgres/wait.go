package postgres

import (
	"context"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/turnstate/turnstate/requestlog"
)

// Wait implements [requestlog.Store]. Another host's append wakes it by a
// notification or, failing that, at the next poll. It outlasts an outage, so that
// a host that only waits for a person is still there when they answer.
func (s *Store) Wait(ctx context.Context, session requestlog.SessionID, after requestlog.Seq) error {
	t := topicOf(session)
	for {
		w := s.waiters.join(t) // first, so that no append slips in after the look
		h, err := s.Head(ctx, session)
		pending := err == nil && h.Checkpoint.Seq <= after || errors.Is(err, requestlog.ErrNotFound) || errors.Is(err, errAway)
		if pending {
			s.waiters.want()
			select {
			case <-w.moved:
				if w.to.Session == session && w.to.Seq > after {
					pending, err = false, nil
				}
			case <-ctx.Done():
			case <-s.life.Done():
			}
		}
		s.waiters.leave(t, w)
		if !pending {
			return err
		}
	}
}

// A topic stands for a session in a notification, which any role can listen to.
// Sessions that share one only cost each other a look.
type topic uint32

func topicOf(id requestlog.SessionID) topic { return topic(crc32.ChecksumIEEE([]byte(id))) }

// waiters wakes only those who wait on a topic that moved.
type waiters struct {
	wanted chan struct{} // closed once anyone has had to wait
	once   sync.Once

	mu sync.Mutex
	on map[topic]*watch
}

type watch struct {
	moved   chan struct{}
	to      requestlog.Checkpoint // set before moved closes, if this store made the move
	members int
}

func (ws *waiters) want() { ws.once.Do(func() { close(ws.wanted) }) }

func (ws *waiters) join(t topic) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.on == nil {
		ws.on = map[topic]*watch{}
	}
	w := ws.on[t]
	if w == nil {
		w = &watch{moved: make(chan struct{})}
		ws.on[t] = w
	}
	w.members++
	return w
}

func (ws *waiters) leave(t topic, w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.members--; w.members == 0 && ws.on[t] == w {
		delete(ws.on, t)
	}
}

func (ws *waiters) wake(t topic, to requestlog.Checkpoint) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.on[t]; w != nil {
		w.to = to
		close(w.moved)
		delete(ws.on, t)
	}
}

func (ws *waiters) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.on {
		close(w.moved)
	}
	clear(ws.on)
}
