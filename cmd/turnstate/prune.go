package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/upkeep"
)

type pruneCmd struct {
	OlderThan age  `required:"" placeholder:"AGE" help:"How long a session must have been finished, such as 30d or 12h."`
	DryRun    bool `help:"Only say what would be removed."`
}

func (*pruneCmd) Help() string {
	return `A session is removed whole, with its temporary folder, and never while its turn is unfinished. Its id is refused from then on, so that a retry cannot start again without its denial. With --session only that one is considered.

Example:

	turnstate prune --older-than 30d`
}

// An age is a duration that may also be in days or weeks.
type age time.Duration

var longAge = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)

func (a *age) UnmarshalText(text []byte) error {
	spelled := string(text)
	if m := longAge.FindStringSubmatch(spelled); m != nil {
		n, _ := strconv.Atoi(m[1]) // four digits
		spelled = fmt.Sprintf("%dh%s", n*map[string]int{"d": 24, "w": 7 * 24}[m[2]], m[3])
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not an age, such as 30d, 2w or 12h", text)
	}
	*a = age(d)
	return nil
}

func (c *pruneCmd) Run(a *app) error {
	access, verb := host.Hold, "removed"
	if c.DryRun {
		access, verb = host.Read, "would remove"
	}
	var did upkeep.Count
	err := a.withJob("pruning", func(h *host.Host, job *upkeep.Job) error {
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
