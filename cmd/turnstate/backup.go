package main

import (
	"fmt"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/upkeep"
)

type backupCmd struct {
	File string `arg:"" help:"The copy, which must not exist yet."`
}

func (*backupCmd) Help() string {
	return `The copy is a log, and is verified. A host can go on meanwhile. Saved variables are not part of it.

Example:

	turnstate backup --log agent.db agent-monday.db`
}

func (c *backupCmd) Run(a *app) error {
	if isURL(a.logFlag()) || isURL(c.File) {
		return usagef("backup copies a bbolt file; for Postgres use pg_dump, or export")
	}
	err := a.withEngine(reading, func(_ *engine.Engine, l *log) error {
		return a.long("copying", l.codec, func(*upkeep.Job) error { return upkeep.Backup(a.ctx, l.Store.(upkeep.File), c.File) })
	})
	if err != nil {
		return err
	}
	copied, err := a.openAt(location(c.File), reading)
	if err != nil {
		return err
	}
	sound, err := a.verify(copied)
	if err = closing(err, copied); err != nil {
		return fmt.Errorf("%s was written, but does not verify: %w", c.File, err)
	}
	a.report(struct {
		Type string `json:"type"`
		File string `json:"file"`
		upkeep.Count
	}{"backup", c.File, sound}, "copied %s to %s", inWords(sound), c.File)
	return nil
}
