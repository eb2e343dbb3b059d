package main

import (
	"errors"
	"runtime"
	"slices"
	"sync"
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
	return figures[min(int(q*float64(len(figures))), len(figures)-1)]
}

// A task is some units of work, and what must be done after them, untimed.
type task struct{ work, after func() error }

// rate returns a contender whose figure is units a second. It prepares a task for
// each worker, times them side by side, and goes on so for the length of a slice.
func (b *bench) rate(workers, units int, prepare func(worker int) (task, error)) contender {
	return func() (float64, error) {
		tasks, done, took := make([]task, workers), 0, time.Duration(0)
		for ; took < b.slice; done += workers * units {
			if err := together(workers, func(w int) (err error) {
				tasks[w], err = prepare(w)
				return err
			}); err != nil {
				return 0, err
			}
			start := time.Now()
			err := together(workers, func(w int) error { return tasks[w].work() })
			took += time.Since(start)
			if err == nil && tasks[0].after != nil {
				err = together(workers, func(w int) error { return tasks[w].after() })
			}
			if err != nil {
				return 0, err
			}
		}
		return float64(done) / took.Seconds(), nil
	}
}

// only makes a task of work that needs nothing before or after it.
func only(work func(worker int) error) func(int) (task, error) {
	return func(w int) (task, error) { return task{work: func() error { return work(w) }}, nil }
}

func together(workers int, work func(worker int) error) error {
	if workers == 1 {
		return work(0)
	}
	errs := make([]error, workers)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() { errs[w] = work(w) })
	}
	wg.Wait()
	return errors.Join(errs...)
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
