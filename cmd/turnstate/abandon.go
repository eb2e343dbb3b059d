package main

import (
	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/negotiation"
)

type abandonCmd struct{ operatorFlags }

func (*abandonCmd) Help() string {
	return `A pending request is closed, which does not count as a denial. This runs nothing. A gated turn cannot end while one of its calls is running or in doubt.

Example:

	turnstate abandon --session chat-7 --reason "The user has left"`
}

func (c *abandonCmd) Run(a *app) error {
	return a.withSession(host.Edit, func(eng *engine.Engine, l *host.Log) error {
		o := c.operator()
		if err := l.Claim(a.ctx, a.Session, func() error { return eng.Abandon(a.ctx, a.Session, o) }); err != nil {
			return err
		}
		s, err := eng.Summary(a.ctx, a.Session)
		if err != nil {
			return err
		}
		end := event.At(s.Session, s.Head.Seq, s.Time).Ended(engine.Result{
			Turn: s.Turn.ID, Status: negotiation.Abandoned, FailedCalls: s.Turn.FailedCalls, Why: o.Why, Checkpoint: s.Head,
		})[0]
		end.By = o.By
		a.report(end, "session %s: the turn is abandoned", s.Session)
		return nil
	})
}
