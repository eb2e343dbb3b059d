//go:build unix

package postgres_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// mortal is a host with a short lease, in the middle of a turn. Nobody looks at
// the lease until the host has been stopped.
func mortal(t *testing.T, url string) *process {
	p := spawn(t, testpg.With(t, url, "lease", "200ms"))
	p.want("open", "ok")
	p.want("begin", "ok")
	return p
}

func awaitLapse(t *testing.T, s requestlog.Store) {
	eventually(t, "the lease lapsed", func() bool {
		h, err := s.Head(t.Context(), "s")
		return err == nil && h.Holder == requestlog.Nobody
	})
}

func TestSixteenHostsCreateALogAndRaceForADeadHostsTurn(t *testing.T) {
	t.Parallel()
	url := testpg.URL(t)
	hosts := make([]*process, 16)
	for i := range hosts {
		hosts[i] = spawn(t, testpg.With(t, testpg.With(t, url, "lease", "1h"), "pool_max_conns", "1"))
	}
	equal(t, "opening", all(hosts, "open"), "map[ok:16]")

	dead := mortal(t, url)
	dead.want("deny", "denied")
	dead.kill()
	awaitLapse(t, open(t, url, steady))
	equal(t, "continuing", all(hosts, "continue"), "map[busy:15 ok:1]")

	sum, err := host(t, url, steady).Summary(t.Context(), "s")
	is(t, err, nil)
	equal(t, "the status", sum.Turn.Status, negotiation.Running)
	equal(t, "the denial is restored", sum.Denial != nil, true)
}

func TestDenialOutlivesItsHost(t *testing.T) {
	t.Parallel()
	url := testpg.URL(t)
	dead := mortal(t, url)
	dead.want("deny", "denied")
	dead.kill()
	awaitLapse(t, open(t, url, steady))

	heir := spawn(t, url)
	heir.want("open", "ok")
	heir.want("continue", "ok")
	heir.want("allow", "negotiation_closed")
	heir.want("finish", "ok")
	sum, err := host(t, url, steady).Summary(t.Context(), "s")
	is(t, err, nil)
	equal(t, "the status", sum.Turn.Status, negotiation.PermissionHandoff)
}

func TestFrozenHostIsFenced(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"read", "write", "allow", "finish"} {
		t.Run(command, func(t *testing.T) {
			url, ctx := testpg.URL(t), t.Context()
			s, peer := open(t, url, steady), host(t, url, steady)
			frozen := mortal(t, url)
			frozen.want("step", "ok")
			is(t, frozen.Process.Signal(syscall.SIGSTOP), nil)
			var seg *engine.Segment
			var err error
			eventually(t, "a peer took over", func() bool {
				seg, err = peer.Continue(ctx, engine.Continuation{Session: "s"})
				return !errors.Is(err, engine.ErrBusy)
			})
			is(t, err, nil)
			before, err := s.Head(ctx, "s")
			is(t, err, nil)

			is(t, frozen.Process.Signal(syscall.SIGCONT), nil)
			frozen.want(command, "ended")
			frozen.want("continue", "busy")
			after, err := s.Head(ctx, "s")
			is(t, err, nil)
			equal(t, "the head", after, before)
			is(t, errOf(seg.Finish(ctx, nil)), nil)
		})
	}
}

// The server is set to acknowledge what it has not yet written, and is killed
// before it would. The appends go on through each outage, so a record that was
// acknowledged and lost would make the next one conflict.
func TestKilledServerLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t, "synchronous_commit=off", "wal_writer_delay=10s", "bgwriter_lru_maxpages=0")
	s := open(t, server.URL, steady)
	var (
		wg       sync.WaitGroup
		appended atomic.Int64
		stop     atomic.Bool
	)
	halt := func() {
		stop.Store(true)
		wg.Wait()
	}
	defer halt()
	chains := make([]*chain, 32)
	for i := range chains {
		chains[i] = newChain(requestlog.SessionID(fmt.Sprint("s", i)))
		wg.Go(func() {
			for !stop.Load() {
				if err := s.Append(t.Context(), chains[i].next(requestlog.Running, byte(i), "")); err != nil {
					t.Error(err)
					return
				}
				appended.Add(1)
			}
		})
	}
	load := func() {
		goal := appended.Load() + 500
		eventually(t, "the load went on", func() bool { return appended.Load() > goal || t.Failed() })
	}
	for range 2 {
		load()
		server.Kill()
		server.Restart()
	}
	load()
	halt()
	for _, c := range chains {
		head, err := s.Head(t.Context(), c.last.Session)
		is(t, err, nil)
		equal(t, "the head", head.Checkpoint, c.last)
	}
	is(t, s.Check(t.Context()), nil)
}
