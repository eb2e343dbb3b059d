package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
)

const crowd = 64

var (
	oneBySync      = target{name: "cycle_1_vs_fdatasync", unit: "cycles/s", atLeast: 0.7}
	oneBySQLite    = target{name: "cycle_1_vs_sqlite", unit: "cycles/s", atLeast: 1.05}
	oneByDBOS      = target{name: "cycle_1_vs_dbos", unit: "cycles/s", atLeast: 4}
	crowdBySQLite  = target{name: "cycle_64_vs_sqlite", unit: "cycles/s", atLeast: 12}
	crowdByGrouped = target{name: "cycle_64_vs_sqlite_grouped", unit: "cycles/s", atLeast: 1.6}
	turnBySQLite   = target{name: "turn_1_vs_sqlite", unit: "turns/s", atLeast: 1.6}

	writeRows = []target{oneBySync, oneBySQLite, oneByDBOS, crowdBySQLite, crowdByGrouped, turnBySQLite}
)

func sessionOf(n int) requestlog.SessionID {
	return requestlog.SessionID(fmt.Sprintf("session-%06d", n))
}

func (b *bench) writes(f *fixture) error {
	if !b.wants(writeRows...) {
		return nil
	}
	lite, err := openSQLite(filepath.Join(b.dir, "sqlite.db"), f.big)
	if err != nil {
		return fmt.Errorf("SQLite: %w", err)
	}
	defer lite.close()
	eng, err := engine.Open(b.ctx, f.big, engine.Config{})
	if err != nil {
		return err
	}
	defer eng.Close()
	cycles, cyclesErr := framesOf(f.cycles[1 : 1+2*cyclesInTurn])
	turn, turnErr := framesOf(f.turn)
	if err := errors.Join(cyclesErr, turnErr); err != nil {
		return err
	}
	var seqs [crowd]requestlog.Seq
	ours := func(w int) (task, error) { return b.cyclesOf(eng, sessionOf(w)) }
	sqlite := func(store func(liteRow) error) func(int) (task, error) {
		return only(func(w int) error { return storeAll(store, sessionOf(w), &seqs[w], cycles) })
	}
	if err := b.alone(ours, sqlite(lite.each), cycles); err != nil {
		return err
	}
	if b.wants(crowdBySQLite, crowdByGrouped) {
		rates, err := b.race(b.rounds, b.rate(crowd, cyclesInTurn, ours),
			b.rate(crowd, cyclesInTurn, sqlite(lite.each)), b.rate(crowd, cyclesInTurn, sqlite(lite.grouped)))
		if err != nil {
			return err
		}
		b.report(crowdBySQLite, rates[0], rates[1])
		b.report(crowdByGrouped, rates[0], rates[2])
	}
	if !b.wants(turnBySQLite) {
		return nil
	}
	var turns atomic.Int64
	fresh := func() requestlog.SessionID { return sessionOf(crowd + int(turns.Add(1))) }
	rates, err := b.race(b.rounds, b.rate(1, 1, only(func(int) error { return b.turn(eng, fresh()) })),
		b.rate(1, 1, only(func(int) error { return storeAll(lite.each, fresh(), new(requestlog.Seq), turn) })))
	if err == nil {
		b.report(turnBySQLite, rates[0], rates[1])
	}
	return err
}

// alone measures one session.
func (b *bench) alone(ours, sqlite func(int) (task, error), frames []requestlog.Frame) error {
	if !b.wants(oneBySync, oneBySQLite, oneByDBOS) {
		return nil
	}
	dbos, stop, err := startDBOS(b.ctx, filepath.Join(b.dir, "dbos.db"), frames)
	if err != nil {
		return fmt.Errorf("DBOS: %w", err)
	}
	defer stop()
	bare, err := os.Create(filepath.Join(b.dir, "bare"))
	if err != nil {
		return err
	}
	defer bare.Close()
	// It writes over bytes that exist, so that a sync has no size to record.
	synced := func(int) error {
		var at int64
		for _, f := range frames {
			if err := writeAndSync(bare, f.Bytes(), at); err != nil {
				return err
			}
			at += int64(len(f.Bytes()))
		}
		return nil
	}
	rates, err := b.race(b.rounds, b.rate(1, cyclesInTurn, ours), b.rate(1, cyclesInTurn, only(synced)),
		b.rate(1, cyclesInTurn, sqlite), b.rate(1, cyclesInTurn, dbos))
	if err == nil {
		b.report(oneBySync, rates[0], rates[1])
		b.report(oneBySQLite, rates[0], rates[2])
		b.report(oneByDBOS, rates[0], rates[3])
	}
	return err
}

func writeAndSync(file *os.File, b []byte, at int64) error {
	_, err := file.WriteAt(b, at)
	return errors.Join(err, syscall.Fdatasync(int(file.Fd())))
}

func framesOf(records []requestlog.Record) (frames []requestlog.Frame, _ error) {
	for _, r := range records {
		f, err := codec.Seal(r)
		if err != nil {
			return nil, err
		}
		frames = append(frames, f)
	}
	return frames, nil
}
