package main

import (
	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/negotiation"
)

type abandonCmd struct{ operatorFlags }

func (*abandonCmd) Help() string {
	return `A pending request is closed, which is no denial. This runs nothing.

Example:

	turnstate abandon --session chat-7 --reason "The user has left"`
}

func (c *abandonCmd) Run(a *app) error {
	return a.withSession(editing, func(eng *engine.Engine, l *log) error {
		o := c.operator()
		if err := l.claim(a.ctx, a, func() error { return eng.Abandon(a.ctx, a.Session, o) }); err != nil {
			return err
		}
		s, err := eng.Summary(a.ctx, a.Session)
		if err != nil {
			return err
		}
		end := timeline.At(s.Session, s.Head.Seq, s.Time).Ended(engine.Result{
			Turn: s.Turn.ID, Status: negotiation.Abandoned, FailedCalls: s.Turn.FailedCalls, Why: o.Why, Checkpoint: s.Head,
		})[0]
		end.By = o.By
		a.tell(end, display.Plain.F("session %s: the turn is abandoned", s.Session))
		return nil
	})
}
