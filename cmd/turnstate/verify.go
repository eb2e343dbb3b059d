package main

import (
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/requestlog"
)

type verifyCmd struct {
	Expect []requestlog.Checkpoint `placeholder:"CHECKPOINT" sep:"none" help:"Refuse a log that does not hold this record. Repeatable."`
}

func (*verifyCmd) Help() string {
	return `A log cannot show by itself that it was replaced by an older copy. To detect that, keep the checkpoint of an end event elsewhere, and give it to --expect.

Example:

	turnstate verify --log agent.db --key-file agent.key`
}

func (c *verifyCmd) Run(a *app) error {
	var sound upkeep.Count
	err := a.withJob("verifying", func(h *host.Host, job *upkeep.Job) error {
		return h.Use(a.ctx, host.Read, func(l *host.Log) (err error) {
			sound, err = l.Verify(a.ctx, job, c.Expect...)
			return err
		})
	})
	if err != nil {
		return err
	}
	a.report(struct {
		Type string `json:"type"`
		upkeep.Count
	}{"verified", sound}, "ok: verified %s", inWords(sound))
	return nil
}
