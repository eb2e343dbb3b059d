package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

type replayCmd struct {
	At     *requestlog.Seq `placeholder:"SEQ" xor:"at" help:"Stop at this record, and show the state there."`
	Follow bool            `xor:"at,html" help:"Keep showing records for as long as a host is running."`
	Full   bool            `help:"Cut no message, argument or result short. JSON and the page never do."`
	HTML   string          `placeholder:"FILE" xor:"html" help:"Write the timeline as one self-contained page."`
}

func (*replayCmd) Help() string {
	return `Each refusal and closure is marked restored or ignored, with the reason. This uses the real restorer, and runs and changes nothing.

Examples:

	turnstate replay --session chat-7
	turnstate replay --at 12
	turnstate replay --html timeline.html`
}

func (c *replayCmd) Run(a *app) error {
	return a.withLog(host.Read, func(l *host.Log) error {
		if err := a.chooseSession(l); err != nil {
			return err
		}
		if c.HTML != "" {
			return c.page(a, l)
		}
		var cut bool
		emit := timeline.Draw(a.out, func(e event.Event) []display.Span {
			whole := timeline.Whole(e)
			if c.Full {
				return whole
			}
			words := timeline.Words(e)
			cut = cut || !slices.Equal(words, whole)
			return words
		})
		if a.JSON {
			emit = func(e event.Event) { a.out.JSON(e) }
		} else {
			a.out.Linef("session %s", a.Session)
		}
		err := c.tell(a, l, emit)
		if cut {
			a.out.Line(display.Faint.F("Some text is cut short; for all of it: "), display.Plain.F("%s", a.command(a.Session, "replay", "--full")))
		}
		if _, told := errors.AsType[*lineage.Parked](err); told {
			a.JSON = false // the timeline has the event already
		}
		return err
	})
}

func (c *replayCmd) tell(a *app, l *host.Log, emit func(event.Event)) error {
	interrupt := func() {}
	replay := event.NewReplay(l.Codec, a.Session, func(e event.Event) {
		emit(e)
		if a.out.Err() != nil {
			interrupt()
		}
	})
	if c.Follow {
		ctx, stop := signal.NotifyContext(a.ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		interrupt = stop
		if err := l.Follow(ctx, a.Session, replay); err != nil {
			return err
		}
	}
	head, err := l.Head(a.ctx, a.Session)
	if errors.Is(err, requestlog.ErrNotFound) {
		return fmt.Errorf("the log has no session %q; to list them: %s", a.Session, a.command("", "status"))
	} else if err != nil {
		return err
	}
	through := head.Checkpoint.Seq
	if c.At != nil {
		if *c.At < 1 || *c.At > through {
			return fmt.Errorf("session %q has no record %d; give --at a number from 1 to %d", a.Session, *c.At, through)
		}
		through = *c.At
	}
	if err := replay.Advance(a.ctx, l, through); err != nil {
		return err
	}
	replay.Conclude()
	return nil
}

// page writes the page even if the chain breaks, since it shows where.
func (c *replayCmd) page(a *app, l *host.Log) error {
	if target, err := os.Stat(c.HTML); err == nil {
		for _, own := range []string{l.Info().Path, a.KeyFile, a.Rules} {
			if info, err := os.Stat(own); err == nil && os.SameFile(info, target) {
				return usagef("--html would overwrite %s; name another file", own)
			}
		}
		if !target.Mode().IsRegular() {
			return usagef("--html needs a file's name, and %s is something else", c.HTML)
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(c.HTML), ".turnstate-*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", c.HTML, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	w := bufio.NewWriter(draft)
	page := timeline.NewPage(w, a.Session)
	told := c.tell(a, l, page.Add)
	if err := errors.Join(page.Close(), w.Flush(), draft.Close()); err != nil || told != nil && lineage.ParkOf(told) == nil {
		return errors.Join(told, err)
	}
	if err := os.Rename(draft.Name(), c.HTML); err != nil {
		return err
	}
	a.report(struct {
		Type string `json:"type"`
		File string `json:"file"`
	}{"page", c.HTML}, "wrote %s", c.HTML)
	return told
}
