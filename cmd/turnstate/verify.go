package main

import (
	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/requestlog"
)

type verifyCmd struct {
	Expect []requestlog.Checkpoint `placeholder:"CHECKPOINT" sep:"none" help:"Refuse a log that does not hold this record. Repeatable."`
}

func (*verifyCmd) Help() string {
	return `Nothing inside a log can show that the whole of it was replaced by an older copy. For that, keep the checkpoint of an end event elsewhere, and give it to --expect.

Example:

	turnstate verify --log agent.db --key-file agent.key`
}

func (c *verifyCmd) Run(a *app) error {
	return a.withLog(reading, func(l *log) error {
		sound, err := a.verify(l, c.Expect...)
		if err == nil {
			a.report(struct {
				Type string `json:"type"`
				upkeep.Count
			}{"verified", sound}, "ok: verified %s", inWords(sound))
		}
		return err
	})
}

func (a *app) verify(l *log, expect ...requestlog.Checkpoint) (sound upkeep.Count, err error) {
	err = a.long("verifying", l.codec, func(job *upkeep.Job) error {
		eng, err := engine.New(a.ctx, counted{l.Store.(checker), &job.Progress}, l.config)
		if err != nil {
			return err
		}
		report, err := eng.Verify(a.ctx, expect...)
		sound = upkeep.Count(report)
		return err
	})
	return sound, err
}
