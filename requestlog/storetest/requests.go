package storetest

import (
	"context"
	"iter"
	"slices"

	"github.com/turnstate/turnstate/requestlog"
)

// testRequests asks nothing of a store that lacks the method Requests of [requestlog.Bolt].
func testRequests(s *subject) {
	type lister interface {
		Requests(ctx context.Context, before requestlog.Key) iter.Seq2[requestlog.Frame, error]
	}
	if _, ok := s.store.(lister); !ok {
		return
	}
	const n = 300 // several of any store's pages
	keyOf := func(i int) requestlog.Key { return requestlog.Key{1, byte(i >> 4), byte(i << 4), 6: 0x70, 8: 0x80} }
	latest, chains := make([]requestlog.Frame, n), []*chain{{session: "a"}, {session: "b"}}
	write := func(wanted func(i int) bool) {
		for parity, c := range chains {
			var frames []requestlog.Frame
			for i := parity; i < n; i += 2 {
				if wanted(i) {
					latest[i] = c.seal(requestlog.Idle, keyOf(i), nil)
					frames = append(frames, latest[i], c.seal(requestlog.Idle, requestlog.Key{1, byte(i), 6: 0x40, 8: 0x80}, nil))
				}
			}
			s.append(frames...)
		}
	}
	s.wantFrames("Requests of an empty log", s.store.(lister).Requests(s.Context(), keyOf(n)), nil)
	write(func(i int) bool { return i%3 != 0 })
	s.reopen()
	write(func(i int) bool { return i%3 != 1 }) // new keys among the old, and later frames for some of the old
	s.twice(func() {
		for _, before := range []int{n, n / 2, 1, 0} {
			want := slices.Clone(latest[:before])
			slices.Reverse(want)
			s.wantFrames("Requests", s.store.(lister).Requests(s.Context(), keyOf(before)), want)
		}
	})
}
