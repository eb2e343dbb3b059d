package engine

import (
	"context"
	"errors"

	"github.com/turnstate/turnstate/requestlog"
)

// Ping returns nil if the log can be read and, unless the engine is read-only, its
// store can still make a change durable. It adds no record, but on a shared store
// it costs a commit.
func (e *Engine) Ping(ctx context.Context) error {
	_, err := e.store.Lookup(ctx, requestlog.RequestID("ping").Key())
	if err != nil && !errors.Is(err, requestlog.ErrNotFound) {
		return err
	}
	confirmer := e.store.Info().Confirmer
	if e.config.ReadOnly || confirmer == nil {
		return nil
	}
	return confirmer.Confirm(ctx)
}
