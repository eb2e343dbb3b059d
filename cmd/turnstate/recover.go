package main

import (
	"errors"
	"io/fs"
	"os"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/requestlog"
)

type recoverCmd struct {
	DryRun  bool   `xor:"how" help:"Only say what would be done."`
	Salvage string `placeholder:"NEWLOG" xor:"how" help:"Copy what still verifies from a damaged log to a new one."`
}

func (*recoverCmd) Help() string {
	return `Each segment whose host has gone becomes interrupted, and its pending request is closed, which is no denial. Any command that writes does the same first.

Salvage leaves the damaged file as it is. In the new log, a session that may have lost records can never continue.

Examples:

	turnstate recover --dry-run
	turnstate recover --log agent.db --salvage agent-new.db`
}

func (c *recoverCmd) Run(a *app) error {
	if c.Salvage != "" {
		return c.salvage(a)
	}
	how, verb := editing, "recovered"
	if c.DryRun {
		how, verb = reading, "would recover"
	}
	return a.withLog(how, func(l *log) error {
		if err := l.outwaitAll(a); err != nil {
			return err
		}
		orphans, err := countOrphans(a, l)
		if err != nil {
			return err
		}
		return l.with(a, func(eng *engine.Engine, _ *log) error {
			a.report(struct {
				Type        string `json:"type"`
				Interrupted int    `json:"interrupted"`
				DryRun      bool   `json:"dry_run"`
			}{"recovered", orphans, c.DryRun}, "%s %s that a crash left open", verb, plural(orphans, "segment"))
			n, err := a.list(a.summaries(eng, requestlog.Unfinished), false)
			if n == 0 && err == nil && !a.JSON {
				a.out.Linef("No turn is unfinished.")
			}
			return err
		})
	})
}

// countOrphans counts the segments that recovery will end. The listing that
// follows reports what cannot be read.
func countOrphans(a *app, l *log) (n int, err error) {
	eng, err := l.reader(a)
	if err != nil {
		return 0, err
	}
	for s := range eng.Sessions(a.ctx, requestlog.Running) {
		if s.Unrecovered {
			n++
		}
	}
	return n, nil
}

func (c *recoverCmd) salvage(a *app) error {
	at, err := a.locate("")
	if err != nil {
		return err
	}
	if isURL(string(at)) || isURL(c.Salvage) {
		return usagef("--salvage copies from a file to a file; for Postgres, restore a dump, or export the sound sessions with --session")
	}
	if _, err := os.Stat(string(at)); errors.Is(err, fs.ErrNotExist) {
		return missingLog{at}
	}
	codec, err := a.keyed()
	if err != nil {
		return err
	}
	var did upkeep.Salvaged
	if err := a.long("salvaging", codec, func(job *upkeep.Job) (err error) {
		did, err = job.Salvage(a.ctx, string(at), c.Salvage)
		return err
	}); err != nil {
		return inputError{err}
	}
	a.Log = c.Salvage
	a.report(struct {
		Type string `json:"type"`
		Log  string `json:"log"`
		upkeep.Salvaged
	}{"salvaged", c.Salvage, did}, "salvaged %s into %s", inWords(did.Count), c.Salvage)
	if did.Nameless {
		a.warn("some records are lost with no trace of their session; the new log takes a session that was lost whole for a new one, so retry no turn that it lacks")
	}
	if !a.JSON {
		for _, id := range did.Barred {
			a.out.Linef("session %s may have lost records, and can never continue", id)
		}
		advise(a.out, "", []string{a.command("", "recover")})
	}
	return nil
}
