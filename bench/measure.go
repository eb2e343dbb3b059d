package main

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A contender runs once, and returns its figure.
type contender func() (float64, error)

// race runs the contenders in turn, round after round and each round from
// another start, and returns each one's median. A first round only warms up.
func (b *bench) race(rounds int, contenders ...contender) ([]float64, error) {
	figures := make([][]float64, len(contenders))
	for round := range rounds + 1 {
		for n := range contenders {
			i := (n + round) % len(contenders)
			runtime.GC()
			figure, err := contenders[i]()
			if err = errors.Join(err, b.ctx.Err()); err != nil {
				return nil, err
			}
			if round > 0 {
				figures[i] = append(figures[i], figure)
			}
		}
	}
	medians := make([]float64, len(contenders))
	for i := range figures {
		medians[i] = quantile(figures[i], 0.5)
	}
	return medians, nil
}

func quantile(figures []float64, q float64) float64 {
	slices.Sort(figures)
	return figures[int(q*float64(len(figures)))]
}

// rate returns a contender whose figure is units a second. Each worker repeats
// its work, which is so many units, for the length of a slice.
func (b *bench) rate(workers, units int, work func(worker int) error) contender {
	return func() (float64, error) {
		var done atomic.Int64
		var wg sync.WaitGroup
		errs, start := make([]error, workers), time.Now()
		for w := range workers {
			wg.Go(func() {
				for more := true; more; more = errs[w] == nil && time.Since(start) < b.slice {
					errs[w] = work(w)
					done.Add(int64(units))
				}
			})
		}
		wg.Wait()
		return float64(done.Load()) / time.Since(start).Seconds(), errors.Join(errs...)
	}
}

// timed returns a contender whose figure is the mean milliseconds of n runs.
func timed(n int, work func() error) contender {
	return func() (float64, error) {
		start := time.Now()
		for range n {
			if err := work(); err != nil {
				return 0, err
			}
		}
		return milliseconds(time.Since(start)) / float64(n), nil
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
