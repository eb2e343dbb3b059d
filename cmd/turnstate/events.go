package main

import (
	"sync/atomic"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/requestlog"
)

// events prints a segment's events, each as soon as it is durable. For a person
// the model's words go to standard output, and the rest to standard error.
type events struct {
	*app
	stop atomic.Pointer[func()] // set once the segment has been announced
}

func (e *events) observe(r requestlog.Record) {
	if stop := e.stop.Load(); stop != nil && r.Session == e.Session {
		if e.print(timeline.Within(r)...); e.out.Err() != nil {
			(*stop)()
		}
	}
}

// begin announces the segment, and a request that it inherits.
func (e *events) begin(eng *engine.Engine, stop func()) error {
	s, err := eng.Summary(e.ctx, e.Session)
	if err != nil {
		return err
	}
	begun := timeline.At(s.Session, s.Head.Seq, s.Time).Begun(s.Turn, s.Denial)
	begun.Words = append([]display.Span{display.Faint.F("session %s, ", s.Session)}, begun.Words...)
	e.print(begun)
	if r := s.Pending; r != nil {
		e.print(timeline.At(r.Session, r.Seq, r.Time).Asked(*r))
	}
	e.stop.Store(&stop)
	return nil
}

func (e *events) end(h *host, r engine.Result) error {
	last, err := requestlog.At(e.ctx, h.log, r.Checkpoint.Session, r.Checkpoint.Seq)
	if err != nil {
		return err
	}
	ended := timeline.At(last.Session(), last.Seq(), last.Time()).Ended(r)
	h.conclude(&ended[len(ended)-1], r)
	e.print(ended...)
	if e.JSON || r.Status.Over() {
		return nil
	}
	s, err := h.engine.Summary(e.ctx, e.Session)
	if err == nil {
		advise(e.err, "", e.next(s))
	}
	return err
}

func (e *events) print(events ...timeline.Event) {
	for _, event := range events {
		switch {
		case e.JSON:
			e.out.JSON(event)
		case event.Type == timeline.Text:
			e.out.Paragraphs(event.Text)
		case event.Type == timeline.Start:
		case event.Tool == "request_boundary" && (event.Type == timeline.Intent || *event.OK): // the request tells it better
		default:
			e.err.Line(event.Words...)
		}
	}
}

// tell prints the event of a record that a command wrote.
func (a *app) tell(e timeline.Event, words ...display.Span) {
	if a.JSON {
		a.out.JSON(e)
	} else {
		a.out.Line(words...)
	}
}
