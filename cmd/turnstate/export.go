package main

import (
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/upkeep"
)

type exportCmd struct{}

func (*exportCmd) Help() string {
	return `Each record is verified, and keeps its stored bytes and its digest. With --session only that one is written.

Example:

	turnstate export --log agent.db > agent.jsonl`
}

func (*exportCmd) Run(a *app) error {
	a.JSON = false // a parked event does not belong among the records
	return a.withJob("exporting", func(h *host.Host, job *upkeep.Job) error {
		return h.Use(a.ctx, host.Read, func(l *host.Log) error {
			return job.Export(a.ctx, l, a.out, a.only()...)
		})
	})
}
