package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
)

var (
	restoreBySize  = target{name: "restore_1m_vs_1k", unit: "ms", atMost: 2}
	restoreByChain = target{name: "restore_10x_chain", unit: "ms", atMost: 12}
	openByVerify   = target{name: "open_vs_verify", unit: "ms", atMost: 0.05}
	verifyByScan   = target{name: "verify_vs_scan", unit: "ms", atMost: 1.5}
	diskByPayload  = target{name: "disk_vs_payload", unit: "MB", atMost: 1.3}

	readRows = []target{restoreBySize, restoreByChain, openByVerify, verifyByScan, diskByPayload}
)

var readOnly = engine.Config{ReadOnly: true}

func (b *bench) restores(f *fixture) error {
	if !b.wants(restoreBySize, restoreByChain) {
		return nil
	}
	big, err := requestlog.OpenBolt(f.big, requestlog.OpenRead)
	if err != nil {
		return err
	}
	defer big.Close()
	small, err := requestlog.OpenBolt(f.small, requestlog.OpenRead)
	if err != nil {
		return err
	}
	defer small.Close()
	ms, err := b.race(2*b.rounds, b.restore(small, chain100, 100), b.restore(big, chain100, 100), b.restore(big, chain1000, 1000))
	if err == nil {
		b.report(restoreBySize, ms[1], ms[0])
		b.report(restoreByChain, ms[2], ms[1])
	}
	return err
}

// restore times the first summary of a session. An engine remembers sessions, so
// each is taken by a new one, whose making is not timed.
func (b *bench) restore(log requestlog.Store, session requestlog.SessionID, records int) contender {
	const times = 20
	return func() (float64, error) {
		var took time.Duration
		for range times {
			eng, err := engine.New(b.ctx, log, readOnly)
			if err != nil {
				return 0, err
			}
			start := time.Now()
			s, err := eng.Summary(b.ctx, session)
			took += time.Since(start)
			if err != nil {
				return 0, err
			}
			if got := int(s.Head.Seq-s.Turn.Seq) + 1; !s.Ready() || got != records {
				return 0, fmt.Errorf("restored %d records of %s, which is %s", got, session, s.Turn.Status)
			}
		}
		return milliseconds(took) / times, nil
	}
}

func (b *bench) opens(f *fixture) error {
	if !b.wants(openByVerify, verifyByScan) {
		return nil
	}
	verify := timed(1, func() error {
		eng, err := engine.Open(b.ctx, f.big, readOnly)
		if err != nil {
			return err
		}
		_, err = eng.Verify(b.ctx)
		return errors.Join(err, eng.Close())
	})
	scan := timed(1, func() error {
		_, _, err := scan(f.big)
		return err
	})
	ms, err := b.race((b.rounds+1)/2, func() (float64, error) { return b.recovery(f.big) }, verify, scan)
	if err == nil {
		b.report(openByVerify, ms[0], ms[1])
		b.report(verifyByScan, ms[1], ms[2])
	}
	return err
}

// recovery times the opening of a log whose host was really killed.
func (b *bench) recovery(path string) (float64, error) {
	if err := b.crash(path); err != nil {
		return 0, err
	}
	start, written := time.Now(), make(chan requestlog.Record, 2*crashed)
	eng, err := engine.Open(b.ctx, path, engine.Config{Observe: func(r requestlog.Record) { written <- r }})
	if err != nil {
		return 0, err
	}
	took := time.Since(start)
	if len(written) != cap(written) {
		err = fmt.Errorf("recovery wrote %d records, not %d", len(written), cap(written))
	}
	return milliseconds(took), errors.Join(err, eng.Close())
}

// disk comes last, so that the log holds what the live engine wrote too.
func (b *bench) disk(f *fixture) error {
	if !b.wants(diskByPayload) {
		return nil
	}
	used, payload, err := scan(f.big)
	if err == nil {
		b.report(diskByPayload, float64(used)/1e6, float64(payload)/1e6)
	}
	return err
}

// scan merely hashes and decodes each record, on one core. It returns the bytes
// of the file's pages, the free ones too, and of its records.
func scan(path string) (used, payload int64, err error) {
	err = eachFrame(path, &used, func(f requestlog.Frame) error {
		payload += int64(len(f.Bytes()))
		_, err := codec.Open(f)
		return err
	})
	return used, payload, err
}

// eachFrame reads a log with bbolt's own cursor.
func eachFrame(path string, size *int64, visit func(requestlog.Frame) error) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		*size = tx.Size()
		return tx.Bucket([]byte("records")).ForEach(func(_, value []byte) error {
			if len(value) == 0 {
				return nil
			}
			value = value[4:] // the checksum, and then two numbers
			for range 2 {
				_, n := binary.Uvarint(value)
				value = value[n:]
			}
			f, err := requestlog.ParseFrame(value)
			if err != nil {
				return err
			}
			return visit(f)
		})
	})
}
