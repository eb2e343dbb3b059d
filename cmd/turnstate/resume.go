package main

import (
	"cmp"
	"errors"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

type resumeCmd struct {
	AcceptInDoubt bool                  `help:"First record every call that was cut off as unknown."`
	Expect        requestlog.Checkpoint `placeholder:"CHECKPOINT" help:"Refuse a log that does not hold this record."`
	turnFlags
}

func (*resumeCmd) Help() string {
	return `The turn's denial is restored, its budgets start again, and a pending request is put to the client first. The model is remembered, and a script goes on from its next step. If the turn is over, this runs nothing and exits as the turn did.

Examples:

	turnstate resume
	turnstate resume --session chat-7 --accept-in-doubt`
}

func (c *resumeCmd) Run(a *app) error {
	a.Session = cmp.Or(a.Session, c.Expect.Session)
	if err := c.checkExpected(a); err != nil {
		return err
	}
	return c.host(a, holding, func(h *host) (*engine.Segment, error) {
		last, err := h.engine.Summary(a.ctx, a.Session)
		if err != nil && !errors.Is(err, requestlog.ErrNotFound) {
			return nil, err
		}
		cont := engine.Continuation{Session: a.Session, Workspace: c.Workspace, Expect: c.Expect, Change: h.change}
		if c.AcceptInDoubt {
			cont.AcceptInDoubt = &engine.Operator{By: whoami(), Why: "--accept-in-doubt"}
		}
		// Where no segment can start, the engine's reason matters more than a missing model.
		status := last.Turn.Status
		idle := status == "" || status.Over() || status == negotiation.Running || last.Parked != nil && !c.AcceptInDoubt
		if h.model, cont.Meta, err = c.choose(last); err != nil && !idle {
			return nil, err
		}
		if h.modelErr = err; !idle {
			if err := h.checkHistory(); err != nil {
				return nil, err
			}
		}
		return h.resume(cont)
	})
}

// checkExpected refuses an older copy before recovery can write to it.
func (c *resumeCmd) checkExpected(a *app) error {
	if c.Expect == (requestlog.Checkpoint{}) {
		return nil
	}
	at, err := a.locate(c.Workspace)
	if err != nil {
		return err
	}
	l, err := a.openAt(at, reading)
	if err != nil {
		return err
	}
	head, err := l.Head(a.ctx, c.Expect.Session)
	if err == nil || errors.Is(err, requestlog.ErrNotFound) {
		err = lineage.Holds(l.codec, head.Checkpoint, c.Expect, l.Newest(a.ctx, c.Expect.Session, head.Checkpoint.Seq))
	}
	return closing(err, l)
}
