package main

import (
	"time"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/upkeep"
)

type pruneCmd struct {
	OlderThan span `required:"" placeholder:"AGE" help:"How long a session must have been finished, such as 30d or 12h."`
	DryRun    bool `help:"Only say what would be removed."`
}

func (*pruneCmd) Help() string {
	return `A session is removed whole, with its temporary folder, and never while its turn is unfinished. A gated turn need not end, so it counts as finished while no call awaits an answer, a start or a result. Its id is refused from then on, so that a retry cannot start again without its denial. With --session only that one is considered.

Example:

	turnstate prune --older-than 30d`
}

func (c *pruneCmd) Run(a *app) error {
	access, verb := host.Hold, "removed"
	if c.DryRun {
		access, verb = host.Read, "would remove"
	}
	var did upkeep.Count
	err := a.withJob("pruning", func(h *host.Host, job *upkeep.Job) error {
		if !c.DryRun {
			if err := h.Sweep(a.ctx); err != nil {
				return err
			}
		}
		return h.Use(a.ctx, access, func(l *host.Log) error {
			old, err := job.Prunable(a.ctx, l, time.Now().Add(-time.Duration(c.OlderThan)), a.only()...)
			did = upkeep.CountOf(old)
			if err == nil && !c.DryRun {
				did, err = job.Prune(a.ctx, l.Store, old)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	a.report(struct {
		Type string `json:"type"`
		upkeep.Count
		DryRun bool `json:"dry_run"`
	}{"pruned", did, c.DryRun}, "%s %s", verb, inWords(did))
	return nil
}
