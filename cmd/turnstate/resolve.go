package main

import (
	"fmt"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

type resolveCmd struct {
	Call       requestlog.CallID     `arg:"" help:"The call's id, as status shows it."`
	Resolution requestlog.Resolution `arg:"" enum:"happened,not_happened,unknown" help:"happened, not_happened or unknown."`
	operatorFlags
}

func (*resolveCmd) Help() string {
	return `A call with effects that was cut off parks its turn. Look at what it did, and say so here; the model is told when the turn continues. This runs nothing.

Example:

	turnstate resolve 019b53c4-7d2e-7c55-9a10-4f6b1e0c2d77 happened --reason "The file is there"`
}

func (c *resolveCmd) Run(a *app) error {
	return a.withEngine(editing, func(eng *engine.Engine, l *log) error {
		if a.Session == "" {
			if err := l.outwaitAll(a); err != nil { // no call of a live host is in doubt
				return err
			}
			if err := c.findSession(a, eng); err != nil {
				return err
			}
		}
		o := c.operator()
		if err := l.claim(a.ctx, a, func() error { return eng.Resolve(a.ctx, a.Session, c.Call, c.Resolution, o) }); err != nil {
			return err
		}
		s, err := eng.Summary(a.ctx, a.Session)
		if err != nil {
			return err
		}
		event := timeline.Within(requestlog.Record{
			Session: s.Session, Seq: s.Head.Seq, Time: s.Time,
			Body: &requestlog.Resolved{Call: c.Call, Resolution: c.Resolution, By: o.By, Why: o.Why},
		})[0]
		a.tell(event, display.Plain.F("call %s: %s", c.Call, c.Resolution))
		a.adviseOn(eng)
		return nil
	})
}

// findSession needs no choice among sessions, since a call's id is unique.
func (c *resolveCmd) findSession(a *app, eng *engine.Engine) error {
	sessions, err := eng.Unfinished(a.ctx)
	for _, s := range sessions {
		if slices.ContainsFunc(s.InDoubt, func(call lineage.Call) bool { return call.ID == c.Call }) {
			a.Session = s.Session
			return nil
		}
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("call %s is not in doubt; to list those that are: %s", c.Call, a.command("", "status"))
}
