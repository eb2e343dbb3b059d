package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/turnstate/turnstate/requestlog"
)

// wait starts a Wait, and gives it a moment in which it must not return.
func (s *subject) wait(ctx context.Context, session requestlog.SessionID, after requestlog.Seq) <-chan error {
	s.Helper()
	done, store := make(chan error, 1), s.store
	go func() { done <- store.Wait(ctx, session, after) }()
	s.stillWaiting(done)
	return done
}

func (s *subject) stillWaiting(done <-chan error) {
	s.Helper()
	select {
	case err := <-done:
		s.Fatalf("Wait returned %v too early", err)
	case <-time.After(20 * time.Millisecond):
	}
}

func testWait(s *subject) {
	c, other := chain{session: "s"}, chain{session: "other"}
	first, twin, third := s.wait(s.Context(), "s", 0), s.wait(s.Context(), "s", 0), s.wait(s.Context(), "s", 2)

	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	leaver := s.wait(ctx, "s", 0)
	cancel()
	s.is("a cancelled Wait", <-leaver, context.Canceled)

	s.append(other.idle(3)...)
	s.stillWaiting(first)
	s.append(c.idle(2)...)
	s.is("Wait", errors.Join(<-first, <-twin), nil)
	s.stillWaiting(third)
	s.append(c.idle(1)...)
	s.is("Wait", <-third, nil)
	s.twice(func() { s.is("Wait for a frame that is there", s.store.Wait(s.Context(), "s", 2), nil) })
}

func testClose(s *subject) {
	ctx, store, c := s.Context(), s.store, chain{session: "s"}
	last := c.seal(requestlog.Running, requestlog.Key{1}, nil)
	s.append(last)
	known, unknown := s.wait(ctx, "s", 1), s.wait(ctx, "other", 0)
	s.close()
	for what, err := range map[string]error{
		"Wait on a session":  <-known,
		"Wait on no session": <-unknown,
		"Wait":               store.Wait(ctx, "s", 0),
		"Append":             store.Append(ctx, c.next(requestlog.Idle)),
		"Head":               errOf(store.Head(ctx, "s")),
		"Newest":             errOf(collect(store.Newest(ctx, "s", 1))),
		"Lookup":             errOf(store.Lookup(ctx, requestlog.Key{1})),
		"Sessions":           errOf(collect(store.Sessions(ctx, requestlog.Idle))),
	} {
		s.is(what+" after Close", err, requestlog.ErrClosed)
	}
	s.reopen()
	s.wantHead(last, requestlog.Nobody)
}

// Whenever its context ends, an Append's error must say truly what was stored.
func testCancel(s *subject) {
	for i := range 50 {
		c := chain{session: requestlog.SessionID(fmt.Sprint("s", i))}
		ctx, cancel := context.WithTimeout(s.Context(), time.Duration(i*i)*time.Microsecond)
		frames := c.idle(2)
		err := s.store.Append(ctx, frames...)
		cancel()
		switch {
		case err == nil:
			s.wantHead(frames[1], requestlog.Nobody)
		case errors.Is(err, requestlog.ErrUncertain):
			s.reopen()
		default:
			s.is("Head after a failed Append", errOf(s.store.Head(s.Context(), c.session)), requestlog.ErrNotFound)
		}
	}
}

func testOneWinner(s *subject) {
	c, bystander := chain{session: "s"}, chain{session: "bystander"}
	for range 20 {
		var wg sync.WaitGroup
		winners := make(chan requestlog.Frame, 8)
		for i := range cap(winners) {
			fork := c
			f := fork.seal(requestlog.Idle, requestlog.Key{}, []byte{byte(i)})
			wg.Go(func() {
				if err := s.store.Append(s.Context(), f); err == nil {
					winners <- f
				} else {
					s.is("a losing Append", err, requestlog.ErrMoved)
				}
			})
		}
		s.append(bystander.next(requestlog.Idle))
		wg.Wait()
		if len(winners) != 1 {
			s.Fatalf("%d racing appends won, want 1", len(winners))
		}
		winner := <-winners
		s.wantHead(winner, requestlog.Nobody)
		c.last = winner.Checkpoint()
	}
}

func testManyWriters(s *subject) {
	const writers, each = 16, 25
	var wg sync.WaitGroup
	logs := make([][]requestlog.Frame, writers)
	for w := range logs {
		c := chain{session: requestlog.SessionID(fmt.Sprint("s", w))}
		for i := range each {
			logs[w] = append(logs[w], c.seal(requestlog.Running, requestlog.Key{1, byte(w), byte(i)}, nil))
		}
		wg.Go(func() {
			for _, f := range logs[w] {
				s.is("Append", s.store.Append(s.Context(), f), nil)
				s.wantHead(f, requestlog.Self)
			}
		})
		wg.Go(func() { // whatever Wait has announced can be read
			for _, f := range logs[w] {
				s.is("Wait", s.store.Wait(s.Context(), c.session, f.Seq()-1), nil)
				got, err := s.store.Lookup(s.Context(), f.Key())
				s.wantFrame("Lookup", got, err, f)
			}
		})
	}
	wg.Wait()
	s.twice(func() {
		for _, frames := range logs {
			s.wantFrames("Oldest", requestlog.Oldest(s.Context(), s.store, frames[0].Session(), 0, each), frames)
		}
	})
}
