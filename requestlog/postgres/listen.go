package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/turnstate/turnstate/requestlog"
)

// announce returns a notification's payload: in hexadecimal, this host and then
// the topics. Its channel is the schema's name.
func (s *Store) announce(topics ...topic) string {
	b := slices.Clone(s.host[:])
	for _, t := range topics {
		b = be.AppendUint32(b, uint32(t))
	}
	return hex.EncodeToString(b)
}

func (s *Store) hear(payload string) {
	b, err := hex.DecodeString(payload)
	if err != nil || len(b) < len(s.host) || bytes.HasPrefix(b, s.host[:]) {
		return // not a peer's
	}
	for topics := b[len(s.host):]; len(topics) >= 4; topics = topics[4:] {
		s.waiters.Wake(topic(be.Uint32(topics)), requestlog.Checkpoint{})
	}
}

// watch wakes waiters for what other hosts append. Polling wakes them all at
// once, so that they share a round trip.
func (s *Store) watch() {
	select {
	case <-s.waiters.wanted:
	case <-s.life.Done():
		return
	}
	var listening atomic.Bool
	s.workers.Go(func() {
		for !errors.Is(s.listen(&listening), errPooled) && sleep(s.life, poll*listeningPolls) {
			continue // polling covers for it until the next attempt
		}
	})
	for n := 1; sleep(s.life, poll); n++ {
		if !listening.Load() || n%listeningPolls == 0 {
			s.waiters.WakeAll()
		}
	}
}

var errPooled = errors.New("the connection goes through a pooler")

// listen hears notifications until its connection fails or the store closes.
func (s *Store) listen(listening *atomic.Bool) error {
	ctx, cancel := context.WithTimeout(s.life, s.config.Timeout)
	defer cancel()
	pooled, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(s.life)
	// A pooler makes up the process id that it greets us with. It would hand a
	// LISTEN, and so our notifications, on to its other clients.
	var pid uint32
	if err := conn.QueryRow(ctx, `select pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		return errPooled
	}
	if _, err := conn.PgConn().Exec(ctx, "listen "+pgx.Identifier{s.config.Schema}.Sanitize()).ReadAll(); err != nil {
		return err
	}
	listening.Store(true)
	defer listening.Store(false)
	s.waiters.WakeAll() // for what was appended before we listened
	for {
		n, err := conn.WaitForNotification(s.life)
		switch {
		case err != nil:
			return err
		case n == nil: // the pool's own OnNotification took it
			s.waiters.WakeAll()
		default:
			s.hear(n.Payload)
		}
	}
}
