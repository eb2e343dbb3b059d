package main

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/internal/store/remote"
	"github.com/turnstate/turnstate/requestlog"
)

// listed is how many sessions of each kind a person is shown, the latest ones.
const listed = 100

type statusCmd struct {
	All bool `help:"List every session, in no order. So does --json."`
}

func (*statusCmd) Help() string {
	return `This changes nothing. A turn whose host has died is shown as recovery will leave it. Those that need attention come last.

Example:

	turnstate status --log agent.db`
}

func (c *statusCmd) Run(a *app) error {
	return a.withEngine(reading, func(eng *engine.Engine, l *log) error {
		_, held := l.Store.(*remote.Client)
		if a.JSON {
			a.out.JSON(struct {
				Type string `json:"type"`
				Log  string `json:"log"`
				Held bool   `json:"held"`
			}{"log", l.at.String(), held})
		} else {
			a.out.Line(display.Strong.F("log %s", l.at), display.Plain.F("%s", map[bool]string{true: " (a live host holds it)"}[held]))
		}
		n, err := a.list(a.summaries(eng, requestlog.Idle), c.All)
		if n == 0 && err == nil && !a.JSON {
			a.out.Linef("It has no session.")
		}
		return err
	})
}

// summaries yields the session that was named, or each that is so active.
func (a *app) summaries(eng *engine.Engine, atLeast requestlog.Activity) iter.Seq2[engine.Summary, error] {
	if a.Session == "" {
		return eng.Sessions(a.ctx, atLeast)
	}
	return func(yield func(engine.Summary, error) bool) { yield(eng.Summary(a.ctx, a.Session)) }
}

// list prints sessions, in bounded memory. A damaged one does not hide the
// others, and is the error at the end.
func (a *app) list(sessions iter.Seq2[engine.Summary, error], all bool) (n int, fault error) {
	var latest [2][]timeline.Standing // finished, and not
	trim := func(list []timeline.Standing) []timeline.Standing {
		slices.SortFunc(list, func(x, y timeline.Standing) int {
			return cmp.Or(x.Time.Compare(y.Time), cmp.Compare(x.Session, y.Session))
		})
		return slices.Delete(list, 0, max(0, len(list)-listed))
	}
	for s, err := range sessions {
		if err == nil && damaged(s.Parked) {
			fault = cmp.Or[error](fault, errors.Unwrap(s.Parked))
		}
		if fault = cmp.Or(fault, err); err != nil {
			continue
		}
		n++
		standing, kind := timeline.StandingOf(s, a.next(s)), 0
		if len(standing.Next) > 0 {
			kind = 1
		}
		if all || a.JSON {
			a.showStanding(standing)
		} else if latest[kind] = append(latest[kind], standing); len(latest[kind]) > 2*listed {
			latest[kind] = trim(latest[kind])
		}
	}
	shown := slices.Concat(trim(latest[0]), trim(latest[1]))
	for _, standing := range shown {
		a.showStanding(standing)
	}
	if len(shown) > 0 && len(shown) < n {
		a.out.Linef("%d older sessions are not shown; for them: %s", n-len(shown), a.command("", "status", "--all"))
	}
	return n, fault
}

func (a *app) showStanding(s timeline.Standing) {
	if a.JSON {
		a.out.JSON(s)
		return
	}
	a.out.Line()
	for _, line := range s.Lines {
		a.out.Line(line...)
	}
	advise(a.out, "  ", s.Next)
}
