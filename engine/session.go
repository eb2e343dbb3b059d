package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A session is the engine's copy of one session's state, kept while a segment
// or an operation uses it. The store's compare-and-swap, not mu, is what makes
// a write safe: another host may append at any time.
type session struct {
	engine *Engine
	id     requestlog.SessionID
	users  int // guarded by engine.mu

	mu     sync.Mutex // guards what follows, and the live segment's fields
	loaded bool
	state  lineage.State
	holder requestlog.Holder
	live   *Segment
	draft  commit // reused, since a commit is large
}

func (e *Engine) acquire(id requestlog.SessionID) *session {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.sessions[id]
	if s == nil {
		s = &session{engine: e, id: id}
		e.sessions[id] = s
	}
	s.users++
	return s
}

func (s *session) release() {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.users--; s.users == 0 {
		delete(s.engine.sessions, s.id)
	}
}

// with runs f on the session, locked and up to date.
func (e *Engine) with(ctx context.Context, id requestlog.SessionID, f func(*session) error) error {
	if err := id.Validate(); err != nil {
		return err
	}
	s := e.acquire(id)
	defer s.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.refresh(ctx); err != nil {
		return err
	}
	return f(s)
}

// update commits to a session that has had a turn.
func (e *Engine) update(ctx context.Context, id requestlog.SessionID, plan func(*commit) error) error {
	return e.with(ctx, id, func(s *session) error {
		if err := s.exists(); err != nil {
			return err
		}
		return s.commit(ctx, plan)
	})
}

// exists reports whether the session has a turn to act on.
func (s *session) exists() error {
	if err := s.retired(); err != nil || s.state.Turn().ID != "" {
		return err
	}
	return fmt.Errorf("a turn of session %q: %w", s.id, requestlog.ErrNotFound)
}

func (s *session) retired() error {
	if p := s.state.Parked(); p != nil && s.state.Activity() == requestlog.Idle {
		return p
	}
	return nil
}

// alive reports whether anyone is still running the session's segment.
func (s *session) alive() bool {
	return s.state.Activity() == requestlog.Running && (s.live != nil || s.holder == requestlog.Peer)
}

// refresh brings the state up to the store's head, and reports whether it moved.
func (s *session) refresh(ctx context.Context) (moved bool, err error) {
	store, codec := s.engine.store, s.engine.codec
	head, err := store.Head(ctx, s.id)
	if errors.Is(err, requestlog.ErrNotFound) {
		head, err = requestlog.Head{Checkpoint: requestlog.Checkpoint{Session: s.id}}, nil
	}
	if err != nil {
		return false, err
	}
	at := head.Checkpoint
	s.holder = head.Holder
	switch {
	case s.loaded && at == s.state.Head():
		return false, nil
	case s.live != nil:
		return true, s.catchUp(ctx, at)
	case at.Seq == 0:
		s.state = lineage.Empty(s.id)
	default:
		state, err := lineage.Restore(codec, at, store.Newest(ctx, s.id, at.Seq))
		if err != nil {
			return false, err
		}
		s.state = state
	}
	s.loaded = true
	return true, nil
}

// catchUp folds what other hosts wrote, one record at a time, for the live
// segment to see.
func (s *session) catchUp(ctx context.Context, head requestlog.Checkpoint) error {
	for f, err := range requestlog.Oldest(ctx, s.engine.store, s.id, s.state.Head().Seq, head.Seq) {
		if err != nil {
			return err
		}
		state, r, err := s.state.Fold(s.engine.codec, f)
		if err != nil {
			return err
		}
		s.adopt(state, r)
	}
	if s.state.Head() != head {
		return fmt.Errorf("%w: session %q no longer holds record %d", requestlog.ErrDamaged, s.id, s.state.Head().Seq)
	}
	return nil
}

// adopt moves to the state after some durable records.
func (s *session) adopt(state lineage.State, records ...requestlog.Record) {
	s.state = state
	for _, r := range records {
		if observe := s.engine.config.Observe; observe != nil {
			observe(r)
		}
		if s.live != nil {
			s.live.see(r)
		}
	}
}
