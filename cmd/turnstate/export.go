package main

import "github.com/turnstate/turnstate/internal/upkeep"

type exportCmd struct{}

func (*exportCmd) Help() string {
	return `Each record is verified, and keeps its stored bytes and its digest. With --session only that one is written.

Example:

	turnstate export --log agent.db > agent.jsonl`
}

func (*exportCmd) Run(a *app) error {
	return a.withLog(reading, func(l *log) error {
		export := func(job *upkeep.Job) error {
			_, err := job.Export(a.ctx, l, a.out, a.only()...)
			return err
		}
		if a.JSON = false; a.out.Terminal() { // no event belongs among the records, and no progress
			return export(&upkeep.Job{Codec: l.codec})
		}
		return a.long("exporting", l.codec, export)
	})
}
