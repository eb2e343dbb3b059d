package postgres

import (
	"context"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/turnstate/turnstate/internal/store/waitlist"
	"github.com/turnstate/turnstate/requestlog"
)

// Wait implements [requestlog.Store]. Another host's append wakes it by a
// notification or, failing that, at the next poll. It outlasts an outage, so that
// a host that only waits for a person is still there when they answer.
func (s *Store) Wait(ctx context.Context, session requestlog.SessionID, after requestlog.Seq) error {
	t := topicOf(session)
	for {
		w := s.waiters.Join(t) // first, so that an append after the read still wakes us
		h, err := s.Head(ctx, session)
		pending := err == nil && h.Checkpoint.Seq <= after || errors.Is(err, requestlog.ErrNotFound) || errors.Is(err, errAway)
		if pending {
			s.waiters.want()
			select {
			case <-w.Woken:
				if w.Value.Session == session && w.Value.Seq > after {
					pending, err = false, nil
				}
			case <-ctx.Done():
			case <-s.life.Done():
			}
		}
		s.waiters.Leave(t, w)
		if !pending {
			return err
		}
	}
}

// A topic stands for a session in a notification, which any role can listen to.
// Sessions that share one only cause each other a needless read.
type topic uint32

func topicOf(id requestlog.SessionID) topic { return topic(crc32.ChecksumIEEE([]byte(id))) }

// waiters wakes only those who wait on a topic that moved.
type waiters struct {
	// The checkpoint is where it moved to, if this store made the move.
	waitlist.List[topic, requestlog.Checkpoint]

	wanted chan struct{} // closed once anyone has had to wait
	once   sync.Once
}

func (ws *waiters) want() { ws.once.Do(func() { close(ws.wanted) }) }
