package main

import (
	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/toolruntime"
)

// placeFlags say where a turn runs, and with which variables.
type placeFlags struct{}

// place adds to the engine's config, once the log is open.
func (h *host) place(*engine.Config) error { return nil }

// begin claims a turn's first segment, and completes h.config for it.
func (h *host) begin(t engine.Turn) (*engine.Segment, error) {
	t.Tools = toolruntime.Names(h.config.Tools)
	return h.engine.Begin(h.ctx, t)
}

// resume claims a later segment, and completes h.config for it.
func (h *host) resume(c engine.Continuation) (*engine.Segment, error) {
	c.Tools = toolruntime.Names(h.config.Tools)
	return h.engine.Continue(h.ctx, c)
}
