package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/requestlog"
)

type runCmd struct {
	Prompt  string             `arg:"" help:"The user's message."`
	TurnKey requestlog.TurnKey `placeholder:"KEY" help:"Your id for the message. A key that the session has seen resumes that turn, so a retry is safe. Needs --session."`
	turnFlags
}

func (*runCmd) Help() string {
	return `A turn that the session left unfinished is superseded. SIGINT stops the turn, and SIGTERM pauses it.

Examples:

	turnstate run --base-url http://localhost:11434/v1 --model qwen3 "Fix the failing test"
	turnstate run --script steps.jsonl --session chat-7 --turn-key msg-1 --ask suspend "Tidy the logs"`
}

func (c *runCmd) Run(a *app) error {
	if err := c.bind(&a.Session, &c.TurnKey); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(c.Prompt) == "":
		return usagef("the prompt is empty")
	case c.TurnKey != "" && a.Session == "":
		return usagef("--turn-key needs --session, since a key belongs to one session")
	case c.Workspace != "" && !paths.IsDir(c.Workspace):
		return usagef("the workspace %s is not a folder", c.Workspace)
	}
	how := creating
	_, _, noModel := c.choose(engine.Summary{}) // before a log is made
	if noModel != nil {
		if c.TurnKey == "" {
			return noModel
		}
		how = holding // a retry may go on with the model that its turn remembers
	}
	a.Session = cmp.Or(a.Session, requestlog.SessionID(uuid.NewString()[:13]))
	err := c.host(a, how, func(h *host) (*engine.Segment, error) {
		last, err := h.engine.Summary(a.ctx, a.Session)
		if err != nil && !errors.Is(err, requestlog.ErrNotFound) {
			return nil, err
		}
		turn := engine.Turn{Session: a.Session, Key: c.TurnKey, Workspace: c.Workspace, Input: c.Prompt, Change: h.change}
		if last.Turn.ID == "" {
			turn.Workspace = cmp.Or(c.Workspace, ".")
		} else if c.TurnKey == "" || last.Turn.Began.Key != c.TurnKey {
			last = engine.Summary{} // a new turn remembers nothing
		}
		if h.model, turn.Meta, err = c.choose(last); err != nil {
			return nil, err
		}
		if err := h.checkHistory(); err != nil {
			return nil, err
		}
		return h.begin(turn)
	})
	if _, missing := errors.AsType[missingLog](err); missing {
		return cmp.Or(noModel, err)
	}
	return err
}
