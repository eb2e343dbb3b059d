package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/upkeep"
)

// A job makes much garbage and keeps little, so the collector runs rarely until
// the heap nears jobMemory, which keeps the process under 128 MiB.
const jobMemory, jobGC = 112 << 20, 800

// withJob runs a command that may take long, showing its progress on a terminal.
func (a *app) withJob(doing string, work func(*host.Host, *upkeep.Job) error) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(jobMemory))
		defer debug.SetGCPercent(debug.SetGCPercent(jobGC))
	}
	return a.withHost(func(h *host.Host) error {
		codec, err := h.Codec()
		if err != nil {
			return err
		}
		job := &upkeep.Job{Codec: codec, Warn: a.warning}
		amongRecords := doing == "exporting" && a.out.Terminal()
		if a.err.Terminal() && !amongRecords {
			defer a.showProgress(doing, job)()
		}
		return work(h, job)
	})
}

func (a *app) showProgress(doing string, job *upkeep.Job) (stop func()) {
	const erase = "\r\x1b[K"
	done := make(chan struct{})
	var wg sync.WaitGroup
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
	return func() {
		close(done)
		wg.Wait()
	}
}
