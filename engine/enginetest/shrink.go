package enginetest

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// shrink takes away from a failing history for as long as it still fails. It
// works on the transcript, not on the random draws, since that is what is read.
func (w *world) shrink(ctx context.Context, moves []move, failure *Failure) *Failure {
	defer func(r Report) { w.report = r }(w.report)
	for shrunk := true; shrunk; {
		shrunk = false
		for i := len(moves) - 1; i >= 0; i-- {
			for smaller := range without(moves, i) {
				if f, ok := errors.AsType[*Failure](w.play(ctx, smaller)); ok {
					moves, failure, shrunk = smaller, f, true
					break
				}
			}
		}
	}
	return failure
}

// without yields the history less move i, or with that move made simpler.
func without(moves []move, i int) iter.Seq[[]move] {
	return func(yield func([]move) bool) {
		if !yield(drop(moves, i)) {
			return
		}
		m := moves[i]
		var simpler []move
		for j := range m.words {
			simpler = append(simpler, move{verb: m.verb, words: drop(m.words, j)})
		}
		for j := range m.calls {
			simpler = append(simpler, move{verb: m.verb, calls: drop(m.calls, j)})
			for _, simplify := range []func(*call){
				func(c *call) { c.hidden = false },
				func(c *call) { c.thing = "net" },
				func(c *call) { c.words = []string{"dismiss"} },
			} {
				calls := slices.Clone(m.calls)
				simplify(&calls[j])
				simpler = append(simpler, move{verb: m.verb, calls: calls})
			}
		}
		for _, s := range simpler {
			if line := s.String(); line != m.String() && grammar.MatchString(line) && !yield(slices.Concat(moves[:i], []move{s}, moves[i+1:])) {
				return
			}
		}
	}
}

func drop[T any](s []T, i int) []T { return slices.Concat(s[:i], s[i+1:]) }
