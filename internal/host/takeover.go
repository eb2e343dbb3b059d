package host

import (
	"cmp"
	"context"
	"errors"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
)

// Claim calls try, which acts on a session. If the session was busy only because
// its host had just died, Claim waits out that host's lease and calls try again.
// It returns [engine.ErrStopped] if ctx ends during the wait.
func (l *Log) Claim(ctx context.Context, session requestlog.SessionID, try func() error) error {
	busy := try()
	if !errors.Is(busy, engine.ErrBusy) {
		return busy
	}
	died, err := l.outwait(ctx, session)
	if err != nil || !died {
		return cmp.Or(err, busy)
	}
	return try()
}

// Orphans waits out the leases of all hosts that have just died, and counts the
// segments that recovery will end. It skips sessions that cannot be read.
func (l *Log) Orphans(ctx context.Context) (n int, _ error) {
	var held []requestlog.SessionID
	for head, err := range l.Sessions(ctx, requestlog.Running) {
		if err == nil && head.Holder == requestlog.Peer {
			held = append(held, head.Checkpoint.Session)
		}
	}
	if _, err := l.outwait(ctx, held...); err != nil {
		return 0, err
	}
	eng, err := l.reader(ctx, l.Store)
	if err != nil {
		return 0, err
	}
	for s := range eng.Sessions(ctx, requestlog.Running) {
		if s.Unrecovered {
			n++
		}
	}
	return n, nil
}

// outwait reports whether a host that seemed to run one of these sessions turned
// out to be dead. Only Postgres leaves that in doubt: a file's lock dies with its host.
func (l *Log) outwait(ctx context.Context, sessions ...requestlog.SessionID) (bool, error) {
	shared, ok := l.Store.(*postgres.Store)
	if !ok {
		return false, nil
	}
	defer l.host.warnIfSlow("a turn's host is silent; waiting up to %s for its lease to run out", shared.Info().Lease)()
	died, err := shared.Outwait(ctx, sessions...)
	if err != nil && ctx.Err() != nil {
		err = engine.ErrStopped
	}
	return died, err
}
