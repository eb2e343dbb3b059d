package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
)

// A hand-over from the journal to bbolt is rarer than one commit in a hundred, so
// it takes the last two of these to show its pause.
var commitQuantiles = []struct {
	target
	q float64
}{
	{target{name: "commit_p50_vs_fdatasync", unit: "ms"}, 0.5},
	{target{name: "commit_p99_vs_fdatasync", unit: "ms"}, 0.99},
	{target{name: "commit_p99.9_vs_fdatasync", unit: "ms"}, 0.999},
	{target{name: "commit_max_vs_fdatasync", unit: "ms"}, 1},
}

func commitRows() (rows []target) {
	for _, c := range commitQuantiles {
		rows = append(rows, c.target)
	}
	return rows
}

// A timedLog notes how long each append takes. It serves one session at a time.
type timedLog struct {
	*requestlog.Bolt
	ms []float64
}

func (l *timedLog) Append(ctx context.Context, frames ...requestlog.Frame) error {
	start := time.Now()
	err := l.Bolt.Append(ctx, frames...)
	l.ms = append(l.ms, milliseconds(time.Since(start)))
	return err
}

// commits times each commit of one session's cycles, and each bare write and sync.
func (b *bench) commits(f *fixture) error {
	if !b.wants(commitRows()...) {
		return nil
	}
	frames, err := framesOf(f.cycles)
	if err != nil {
		return err
	}
	bare, err := os.Create(filepath.Join(b.dir, "bare-commits"))
	if err != nil {
		return err
	}
	defer bare.Close()
	bolt, err := requestlog.OpenBolt(f.big, requestlog.OpenWrite)
	if err != nil {
		return err
	}
	log := &timedLog{Bolt: bolt}
	eng, err := engine.New(b.ctx, log, engine.Config{})
	if err != nil {
		return errors.Join(err, bolt.Close())
	}
	defer eng.Close()
	var bareMS []float64
	synced := func(int) error {
		var at int64
		for _, f := range frames {
			start := time.Now()
			if err := writeAndSync(bare, f.Bytes(), at); err != nil {
				return err
			}
			bareMS, at = append(bareMS, milliseconds(time.Since(start))), at+int64(len(f.Bytes()))
		}
		return nil
	}
	ours := func(int) error { return b.cycles(eng, "timed") }
	if _, err := b.race(b.rounds, b.rate(1, 1, only(ours)), b.rate(1, 1, only(synced))); err != nil {
		return err
	}
	for _, c := range commitQuantiles {
		b.report(c.target, quantile(log.ms, c.q), quantile(bareMS, c.q))
	}
	return nil
}
