package main

import (
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/internal/store/remote"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// answerAttempts still refuses a log that stays held in about a second.
const answerAttempts = 3

type answerCmd struct {
	Request  requestlog.RequestID `arg:"" help:"The request's id."`
	Decision negotiation.Decision `arg:"" enum:"allow,allow_turn,allow_once,deny" help:"allow (for the session), allow_turn, allow_once or deny."`
	operatorFlags
}

func (*answerCmd) Help() string {
	return `The first answer wins, and wakes a host that waits for it. A later one exits 1 and names the winner.

Example:

	turnstate answer 019b53c4-7d2e-7c55-9a10-4f6b1e0c2d77 deny --reason "Not the payroll folder"`
}

func (c *answerCmd) Run(a *app) error {
	answer := negotiation.Answer{Decision: c.Decision, Reason: c.Reason, By: c.operator().By}
	if err := answer.Validate(); err != nil {
		return usageError{error: err}
	}
	// Another answer may hold the log for a moment, or end the host that does.
	// Repeating an answer is harmless.
	for attempt := 1; ; attempt++ {
		err := c.give(a, answer)
		if attempt == answerAttempts || !errors.Is(err, remote.ErrGone) && !errors.Is(err, requestlog.ErrLocked) {
			return err
		}
	}
}

func (c *answerCmd) give(a *app, answer negotiation.Answer) error {
	return a.withEngine(editing, func(eng *engine.Engine, l *log) error {
		f, err := l.Lookup(a.ctx, c.Request.Key())
		switch {
		case errors.Is(err, requestlog.ErrNotFound):
			return fmt.Errorf("the log has no request %q; to list those that are pending: %s", c.Request, a.command("", "status"))
		case err != nil:
			return err
		case a.Session != "" && a.Session != f.Session():
			return fmt.Errorf("request %s is of session %q, not %q", c.Request, f.Session(), a.Session)
		}
		a.Session = f.Session()
		outcome, err := eng.Answer(a.ctx, c.Request, answer)
		if err != nil {
			return err
		}
		// The answer is durable. It may have ended the host, so a failed read only dates it less well.
		if settled, err := l.Lookup(a.ctx, c.Request.Key()); err == nil {
			f = settled
		}
		a.tell(timeline.At(f.Session(), f.Seq(), f.Time()).Settled(c.Request, outcome), display.Plain.F("request %s: %s", c.Request, outcome))
		if outcome.Class == negotiation.Conflicted {
			return errors.New("nothing was granted: the request is in conflict with a deny entry or the host's policy")
		}
		a.adviseOn(eng)
		return nil
	})
}

// adviseOn says what to type next for a turn that nobody is running.
func (a *app) adviseOn(eng *engine.Engine) {
	if s, err := eng.Summary(a.ctx, a.Session); err == nil && !a.JSON && s.Turn.Status != negotiation.Running {
		advise(a.out, "", a.next(s))
	}
}
