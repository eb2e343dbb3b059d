package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/turnstate/turnstate/internal/upkeep"
)

type importCmd struct {
	File   string `arg:"" help:"The file, or - for standard input."`
	Legacy bool   `help:"The file holds another host's request rows, as CSV or JSON Lines."`
}

func (*importCmd) Help() string {
	return `The log is made if need be. A bad line is named, and nothing is written. Importing twice adds nothing.

Legacy rows need the columns session_id and request_id, and may have turn_id, run_id, status, outcome_reason, expansion_json, justification and created_at. They show in replay, and never restore anything.

Examples:

	turnstate import --log new.db agent.jsonl
	turnstate import --legacy requests.csv`
}

func (c *importCmd) Run(a *app) error {
	file, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	at, err := a.locate("")
	if err != nil {
		return err
	}
	how := holding
	if isURL(string(at)) {
		how = creating
	}
	l, err := a.openAt(at, how)
	if _, missing := errors.AsType[missingLog](err); missing {
		if err := a.makeDefaultFolder(string(at)); err != nil {
			return err
		}
		return c.load(a, upkeep.Target{Path: string(at)}, file)
	} else if err != nil {
		return err
	}
	if _, err = l.reader(a); err == nil { // which refuses another key than the log's
		err = c.load(a, upkeep.Target{Store: l.Store}, file)
	}
	return closing(err, l)
}

// openInput opens a file, or for "-" returns standard input.
func openInput(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

func (c *importCmd) load(a *app, to upkeep.Target, file *os.File) error {
	codec, err := a.keyed()
	if err != nil {
		return err
	}
	var did upkeep.Imported
	err = a.long("importing", codec, func(job *upkeep.Job) (err error) {
		if c.Legacy {
			did, err = job.ImportLegacy(a.ctx, to, file)
		} else {
			did, err = job.Import(a.ctx, to, file)
		}
		return err
	})
	if err != nil {
		return inputError{fmt.Errorf("importing %s: %w", c.File, err)}
	}
	a.report(struct {
		Type string `json:"type"`
		upkeep.Imported
	}{"imported", did}, "added %s; %d were there already", plural(did.Added, "record"), did.Present)
	return nil
}
