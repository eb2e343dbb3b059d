package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/requestlog"
)

// report prints what a command did: as value for a script, and in words for a person.
func (a *app) report(value any, format string, args ...any) {
	if a.JSON {
		a.out.JSON(value)
	} else {
		a.out.Linef(format, args...)
	}
}

// jobMemory has the collector run before a job's garbage takes it past 128 MiB.
const jobMemory = 112 << 20

// jobGC has it run seldom before that, since a job makes much garbage and keeps little.
const jobGC = 800

// long runs a job, showing its progress on a terminal.
func (a *app) long(doing string, codec requestlog.Codec, work func(*upkeep.Job) error) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(jobMemory))
		defer debug.SetGCPercent(debug.SetGCPercent(jobGC))
	}
	job := &upkeep.Job{Codec: codec}
	if !a.err.Terminal() {
		return work(job)
	}
	const erase = "\r\x1b[K"
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	wg.Go(func() {
		tick, start := time.NewTicker(200*time.Millisecond), time.Now()
		defer tick.Stop()
		for shown := false; ; shown = true {
			select {
			case <-tick.C:
				fmt.Fprintf(a.err, "%s%s: %d records, %.0fs", erase, doing, job.Progress.Load(), time.Since(start).Seconds())
			case <-done:
				if shown {
					fmt.Fprint(a.err, erase)
				}
				return
			}
		}
	})
	return work(job)
}

// A checker is a store that can check its own structure, as all of ours can.
type checker interface {
	requestlog.Store
	Check(context.Context) error
}

// counted counts the frames that are read from a store.
type counted struct {
	checker
	n *atomic.Int64
}

func (c counted) Newest(ctx context.Context, id requestlog.SessionID, from requestlog.Seq) iter.Seq2[requestlog.Frame, error] {
	return func(yield func(requestlog.Frame, error) bool) {
		var n int64
		defer func() { c.n.Add(n) }()
		for f, err := range c.checker.Newest(ctx, id, from) {
			if n++; !yield(f, err) {
				return
			}
		}
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func inWords(c upkeep.Count) string {
	return plural(c.Records, "record") + " of " + plural(c.Sessions, "session")
}
