package main

import (
	"context"
	"errors"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
)

// overdue is when a live host would have been heard from.
const overdue = 2 * time.Second

// outwait reports whether a host that seemed to run one of these sessions has
// turned out dead. On a file there is no such doubt.
func (l *log) outwait(ctx context.Context, a *app, sessions ...requestlog.SessionID) (bool, error) {
	shared, ok := l.Store.(*postgres.Store)
	if !ok {
		return false, nil
	}
	told := make(chan struct{})
	notice := time.AfterFunc(overdue, func() {
		defer close(told)
		a.warn("a turn's host is silent; waiting up to %s for its lease to run out", shared.Info().Lease)
	})
	died, err := shared.Outwait(ctx, sessions...)
	if !notice.Stop() {
		<-told
	}
	if err != nil && ctx.Err() != nil {
		err = exitStopped
	}
	return died, err
}

// claim tries again if the session was busy only because its host had just died.
func (l *log) claim(ctx context.Context, a *app, try func() error) error {
	busy := try()
	if !errors.Is(busy, engine.ErrBusy) {
		return busy
	}
	switch died, err := l.outwait(ctx, a, a.Session); {
	case err != nil:
		return err
	case died:
		return try()
	}
	return busy
}

// outwaitAll lets the leases of all hosts that have just died run out. The
// listing that follows reports what cannot be read.
func (l *log) outwaitAll(a *app) error {
	var held []requestlog.SessionID
	for head, err := range l.Sessions(a.ctx, requestlog.Running) {
		if err == nil && head.Holder == requestlog.Peer {
			held = append(held, head.Checkpoint.Session)
		}
	}
	_, err := l.outwait(a.ctx, a, held...)
	return err
}
