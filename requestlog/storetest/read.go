package storetest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/turnstate/turnstate/requestlog"
)

func testEmpty(s *subject) {
	ctx := s.Context()
	s.is("Head", errOf(s.store.Head(ctx, "s")), requestlog.ErrNotFound)
	s.is("Newest", errOf(collect(s.store.Newest(ctx, "s", 1))), requestlog.ErrNotFound)
	s.is("Lookup", errOf(s.store.Lookup(ctx, requestlog.Key{1})), requestlog.ErrNotFound)
	if heads, err := collect(s.store.Sessions(ctx, requestlog.Idle)); len(heads) != 0 || err != nil {
		s.Errorf("Sessions: got %v, %v; want none", heads, err)
	}
}

func testNewest(s *subject) {
	c, other := chain{session: "s"}, chain{session: "other"}
	frames := c.idle(400)
	for i, run := range slices.Collect(slices.Chunk(frames, 50)) {
		s.append(run...)
		s.append(other.idle(3)...)
		if i == 3 {
			s.reopen()
		}
	}
	s.twice(func() {
		for _, from := range []requestlog.Seq{1, 2, 127, 128, 129, 200, 256, 257, 384, 399, 400} {
			want := slices.Clone(frames[:from])
			slices.Reverse(want)
			s.wantFrames(fmt.Sprint("Newest from ", from), s.store.Newest(s.Context(), "s", from), want)
			s.wantFrames(fmt.Sprint("Oldest after ", from), requestlog.Oldest(s.Context(), s.store, "s", from, 400), frames[from:])
		}
		for _, from := range []requestlog.Seq{0, 401, 1<<64 - 1} {
			yields := 0
			for _, err := range s.store.Newest(s.Context(), "s", from) {
				s.is(fmt.Sprint("Newest from ", from), err, requestlog.ErrNotFound)
				yields++
			}
			if yields != 1 {
				s.Errorf("Newest from %d yielded %d times, want one error", from, yields)
			}
		}
		for range 100 { // stopping early must give back whatever the iterator held
			for f, err := range s.store.Newest(s.Context(), "s", 300) {
				s.wantFrame("Newest", f, err, frames[299])
				break
			}
		}
	})
}

func testLookup(s *subject) {
	chains := []chain{{session: "a"}, {session: "b"}}
	latest := map[requestlog.Key]requestlog.Frame{}
	key := func(i int) requestlog.Key {
		if i%2 == 0 {
			return requestlog.Key{0: 7, 15: byte(i)} // these differ only at the very end
		}
		return requestlog.TurnKey(fmt.Sprint(i)).In("a")
	}
	for round, n := range []int{200, 150, 40} {
		c := &chains[round%2]
		frames := c.idle(1)
		for i := range n {
			frames = append(frames, c.seal(requestlog.Idle, key(i%140), nil))
			latest[key(i%140)] = frames[i+1]
		}
		s.append(frames...)
		s.twice(func() {
			for k, want := range latest {
				got, err := s.store.Lookup(s.Context(), k)
				s.wantFrame("Lookup", got, err, want)
			}
			for _, absent := range []requestlog.Key{{}, key(140), key(141), {0: 7, 15: 1}} {
				s.is("Lookup", errOf(s.store.Lookup(s.Context(), absent)), requestlog.ErrNotFound)
			}
		})
	}
}

func testSessions(s *subject) {
	chains := make([]chain, 150)
	heads := map[requestlog.SessionID]requestlog.Head{}
	check := func() {
		for atLeast := range requestlog.Running + 1 {
			want := maps.Clone(heads)
			maps.DeleteFunc(want, func(_ requestlog.SessionID, h requestlog.Head) bool { return h.Activity < atLeast })
			for got, err := range s.store.Sessions(s.Context(), atLeast) {
				if id := got.Checkpoint.Session; err != nil || got != want[id] {
					s.Fatalf("Sessions(%d): got %v, %v; want %v, once", atLeast, got, err, want[id])
				}
				delete(want, got.Checkpoint.Session)
			}
			if len(want) != 0 {
				s.Fatalf("Sessions(%d) left out %d", atLeast, len(want))
			}
		}
	}
	for round := range 3 {
		for i := 0; i < len(chains); i += round + 1 {
			chains[i].session = requestlog.SessionID(fmt.Sprint("s", i))
			f, holder := chains[i].next(requestlog.Activity((i+round)%3)), requestlog.Nobody
			if f.Activity() == requestlog.Running && heads[f.Session()].Activity != requestlog.Running {
				holder = requestlog.Self
			}
			s.append(f)
			heads[f.Session()] = headOf(f, holder)
		}
		check()
		s.reopen()
		for id, h := range heads {
			h.Holder = requestlog.Nobody
			heads[id] = h
		}
		check()
	}
	for range s.store.Sessions(s.Context(), requestlog.Idle) {
		break // a store that yields again panics
	}
}

// Recovery appends to each session as it is listed, so an iterator must hold no
// lock or transaction that another call needs.
func testCallsWhileIterating(s *subject) {
	chains := map[requestlog.SessionID]*chain{}
	for i := range 100 {
		c := &chain{session: requestlog.SessionID(fmt.Sprint("s", i))}
		s.append(c.next(requestlog.Running))
		chains[c.session] = c
	}
	s.reopen()
	for h, err := range s.store.Sessions(s.Context(), requestlog.Running) {
		c := chains[h.Checkpoint.Session]
		if err != nil || c == nil {
			s.Fatalf("Sessions: got %v, %v; want each session once", h, err)
		}
		delete(chains, c.session)
		for _, err := range s.store.Newest(s.Context(), c.session, 1) {
			s.is("Newest", err, nil)
			f := c.seal(requestlog.Unfinished, requestlog.Key{}, make([]byte, 8<<10))
			s.append(f)
			s.wantHead(f, requestlog.Nobody)
		}
	}
	if len(chains) != 0 {
		s.Errorf("Sessions left out %d", len(chains))
	}
}
