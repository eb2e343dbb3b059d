package main

import (
	"errors"
	"slices"
	"time"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/input/token"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/requestlog"
)

type restoreCmd struct {
	File string `arg:"" optional:"" help:"A backup, to put in the log's place."`
	Done bool   `help:"Say that no job from before the restore will be delivered again."`
}

func (*restoreCmd) Help() string {
	return `A backup lacks whatever ran or was refused since it was made. So its approvals no longer count, and until you give --done every gated call needs a fresh one, unless its tool is repeatable. The same holds for any older copy of the log, however it got there.

Tokens that the log has revoked stay revoked. Stop the host of a log file first.

Examples:

	turnstate restore --log agent.db agent-monday.db
	turnstate restore --log agent.db --done`
}

func (c *restoreCmd) Run(a *app) error {
	switch {
	case c.Done && c.File != "":
		return usagef("restore the file first, and give --done later, once no job from before will be delivered again")
	case c.Done:
		return c.finish(a)
	case c.File == "":
		return usagef("name a backup, or give --done")
	}
	return a.withJob("restoring", func(h *host.Host, job *upkeep.Job) error {
		did, err := h.Restore(a.ctx, job, c.File)
		if _, bad := errors.AsType[host.BadBackup](err); bad {
			return inputError{err}
		} else if err != nil {
			return err
		}
		a.report(struct {
			Type string `json:"type"`
			File string `json:"file"`
			host.Restored
		}{"restored", c.File, did}, "restored %s from %s%s", inWords(did.Count), c.File, note(did.Kept != "", "; the log that it replaced is kept as "+did.Kept))
		return h.Use(a.ctx, host.Edit, func(l *host.Log) error {
			r, err := l.RecordRestore(a.ctx)
			if err != nil {
				return err
			}
			a.showRestore(r)
			return a.showTokens(l, r, func(t token.Token) bool { return t.Revoked.IsZero() })
		})
	})
}

func (c *restoreCmd) finish(a *app) error {
	return a.withLog(host.Edit, func(l *host.Log) error {
		r, err := l.FinishRestore(a.ctx)
		if err != nil {
			return err
		}
		text := "the log has no restore in force"
		if r.InForce() {
			r.Done, text = true, "the restore is done; the calls of new turns need approval only as usual"
		}
		a.report(restoreLine{"restore", r}, "%s", text)
		return a.showTokens(l, r, func(t token.Token) bool { return t.Unconfirmed(r.Settings) })
	})
}

type restoreLine struct {
	Type string `json:"type"`
	requestlog.Restore
}

// showRestore says what a restore that is in force means, and how to end it.
func (a *app) showRestore(r requestlog.Restore) {
	switch {
	case !r.InForce():
	case a.JSON:
		a.out.JSON(restoreLine{"restore", r})
	default:
		a.out.Line(display.Warn.F("A restore is in force since %s, because %s.", r.Time.UTC().Format(time.RFC3339), r.Cause))
		a.out.Linef("The log may lack calls that ran and refusals that were given, so every gated call needs a fresh approval, unless it is repeatable.")
		a.out.Linef("Once no job from before will be delivered again: %s", a.command("", "restore", "--done"))
	}
}

// announceRestore records the restore that a job has left in the log, if any, and says so.
func (a *app) announceRestore(h *host.Host) error {
	return h.Use(a.ctx, host.Edit, func(l *host.Log) error {
		r, err := l.RecordRestore(a.ctx)
		if r.InForce() {
			a.warn("a restore is in force, because %s: every gated call needs a fresh approval until you run: %s", r.Cause, a.command("", "restore", "--done"))
		}
		return err
	})
}

// showTokens lists the log's tokens that pick chooses.
func (a *app) showTokens(l *host.Log, r requestlog.Restore, pick func(token.Token) bool) error {
	settings, err := l.Settings()
	if err != nil {
		return err
	}
	tokens, err := token.List(a.ctx, settings)
	tokens = slices.DeleteFunc(tokens, func(t token.Token) bool { return !pick(t) })
	if len(tokens) > 0 && !a.JSON {
		a.out.Linef("These tokens are not revoked:")
	}
	a.listTokens(tokens, r)
	return err
}
