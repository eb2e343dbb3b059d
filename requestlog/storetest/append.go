package storetest

import (
	"bytes"
	"context"
	"strings"

	"github.com/turnstate/turnstate/requestlog"
)

func testRoundTrip(s *subject) {
	ids := []requestlog.SessionID{"a", "A", "a ", "a\x00", "'; --%_", "\u00e9", "e\u0301", requestlog.SessionID(strings.Repeat("x", 256))}
	var logs [][]requestlog.Frame
	for i, id := range ids {
		c := chain{session: id}
		frames := append(c.idle(2), c.seal(requestlog.Unfinished, requestlog.Key{}, bytes.Repeat([]byte{0, 0xff}, 1<<(3*i))))
		s.append(frames[0])
		s.append(frames[1:]...)
		logs = append(logs, frames)
	}
	s.twice(func() {
		for i, frames := range logs {
			s.wantHead(frames[2], requestlog.Nobody)
			s.wantFrames("Oldest", requestlog.Oldest(s.Context(), s.store, ids[i], 0, 3), frames)
		}
	})
}

func testConflict(s *subject) {
	c := chain{session: "s"}
	frames := c.idle(2)
	s.append(frames...)
	after := func(session requestlog.SessionID, seq requestlog.Seq, digest requestlog.Digest) requestlog.Frame {
		fork := chain{session, requestlog.Checkpoint{Seq: seq, Digest: digest}}
		return fork.next(requestlog.Running)
	}
	s.twice(func() {
		for name, f := range map[string]requestlog.Frame{
			"the head again":                frames[1],
			"a second first frame":          after("s", 0, requestlog.Digest{}),
			"a fork":                        after("s", 1, frames[0].Checkpoint().Digest),
			"a gap":                         after("s", 3, c.last.Digest),
			"a wrong Prev":                  after("s", 2, requestlog.Digest{1}),
			"a new session's second frame":  after("new", 1, requestlog.Digest{}),
			"a new session's non-zero Prev": after("new", 0, requestlog.Digest{1}),
		} {
			s.is("Append of "+name, s.store.Append(s.Context(), f), requestlog.ErrMoved)
		}
		s.wantHead(frames[1], requestlog.Nobody)
		s.is("Head", errOf(s.store.Head(s.Context(), "new")), requestlog.ErrNotFound)
	})
	s.append(c.next(requestlog.Idle))
}

func testAllOrNone(s *subject) {
	c, other, key := chain{session: "s"}, chain{session: "other"}, requestlog.Key{1}
	first := c.seal(requestlog.Running, key, nil)
	other.last = c.last
	rest := c.idle(2)
	for name, second := range map[string]requestlog.Frame{
		"a gap": rest[1], "a repeat": first, "two sessions": other.next(requestlog.Idle), "a zero Frame": {},
	} {
		if s.store.Append(s.Context(), first, second) == nil {
			s.Fatalf("Append took %s", name)
		}
	}
	s.twice(func() {
		testEmpty(s)
		s.is("Lookup", errOf(s.store.Lookup(s.Context(), key)), requestlog.ErrNotFound)
	})
	s.append(first)
	s.is("Append that starts with the head", s.store.Append(s.Context(), first, rest[0]), requestlog.ErrMoved)
	s.wantHead(first, requestlog.Self)
}

// testConfirm asks nothing of a store that has no Confirmer.
func testConfirm(s *subject) {
	confirmer := s.store.Info().Confirmer
	if confirmer == nil {
		return
	}
	s.is("Confirm", confirmer.Confirm(s.Context()), nil)
	testEmpty(s)
	c := chain{session: "s"}
	f := c.next(requestlog.Running)
	s.append(f)
	s.is("Confirm", confirmer.Confirm(s.Context()), nil)
	s.wantHead(f, requestlog.Self)
	if s.store.Info().Confirmer != confirmer {
		s.Error("Info gave another Confirmer the second time")
	}

	cancelled, cancel := context.WithCancel(s.Context())
	cancel()
	s.is("Confirm with a cancelled context", confirmer.Confirm(cancelled), context.Canceled)
	s.close()
	s.is("Confirm after Close", confirmer.Confirm(s.Context()), requestlog.ErrClosed)
}

func testHolder(s *subject) {
	c := chain{session: "s"}
	step := func(want requestlog.Holder, activities ...requestlog.Activity) {
		s.Helper()
		var frames []requestlog.Frame
		for _, a := range activities {
			frames = append(frames, c.next(a))
		}
		s.append(frames...)
		last := frames[len(frames)-1]
		s.wantHead(last, want)
		if heads, err := collect(s.store.Sessions(s.Context(), requestlog.Idle)); err != nil || len(heads) != 1 || heads[0] != headOf(last, want) {
			s.Errorf("Sessions: got %v, %v; want only %v", heads, err, headOf(last, want))
		}
	}
	step(requestlog.Self, requestlog.Running)
	step(requestlog.Self, requestlog.Running)
	step(requestlog.Nobody, requestlog.Unfinished)
	step(requestlog.Nobody, requestlog.Running, requestlog.Idle)
	step(requestlog.Self, requestlog.Idle, requestlog.Running, requestlog.Running)

	s.reopen()
	step(requestlog.Nobody, requestlog.Running) // it did not become running with this frame
	step(requestlog.Self, requestlog.Unfinished, requestlog.Running)
	step(requestlog.Self, requestlog.Unfinished, requestlog.Running)
}
