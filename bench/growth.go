package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
)

var diskByApprovals = target{name: "approvals_10x_disk", unit: "MB", atMost: 12}

var approveForSession = engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
	return negotiation.Answer{Decision: negotiation.Allow, By: "ada"}, nil
})

// approvals compares the size of a log that holds 3,000 approvals with one of 300.
func (b *bench) approvals() error {
	if !b.wants(diskByApprovals) {
		return nil
	}
	many, manyErr := b.approved(3000)
	few, fewErr := b.approved(300)
	if err := errors.Join(manyErr, fewErr); err != nil {
		return err
	}
	b.report(diskByApprovals, many, few)
	return nil
}

// approved returns the megabytes of a new log's file after one turn in which n
// folders were each approved for the session.
func (b *bench) approved(n int) (float64, error) {
	path := filepath.Join(b.dir, fmt.Sprint("approvals-", n, ".db"))
	eng, err := engine.Open(b.ctx, path, engine.Config{})
	if err != nil {
		return 0, err
	}
	if err := errors.Join(b.approveFolders(eng, n), eng.Close()); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return float64(info.Size()) / 1e6, nil
}

func (b *bench) approveFolders(eng *engine.Engine, n int) error {
	seg, err := eng.Begin(b.ctx, engine.Turn{Session: sessionOf(0), Workspace: b.dir, Input: "Read them all."})
	if err != nil {
		return err
	}
	for i := range n {
		folder := negotiation.Entry{Path: fmt.Sprint("/srv/some/project/folder", i), Access: negotiation.Read, Scope: negotiation.Subtree}
		q := negotiation.Question{Expansion: negotiation.Expansion{Paths: []negotiation.Entry{folder}}, Justification: "To read it."}
		if outcome, err := seg.Ask(b.ctx, q, approveForSession); err != nil || outcome.Class != negotiation.Approved {
			return fmt.Errorf("approval %d ended as %q: %w", i+1, outcome, err)
		}
	}
	_, err = seg.Finish(b.ctx, []byte("Done."))
	return err
}
