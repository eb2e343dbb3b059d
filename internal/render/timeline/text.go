// Package timeline draws events for a person, as text or as an HTML page.
package timeline

import (
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/event"
)

const dateTime, clock = "2006-01-02 15:04:05Z", "15:04:05"

// A rail is where an event stands in the chain of segments.
type rail string

const (
	outside rail = "outside"
	opens   rail = "opens"
	inside  rail = "inside"
	closes  rail = "closes"
	between rail = "between"
)

var glyphs = map[rail]string{opens: "┌", inside: "│", closes: "└", between: "┊"}

// A chain follows the events, to place each on its rail.
type chain struct{ running bool }

func (c *chain) place(e event.Event) rail {
	switch {
	case e.Type == event.Turn || e.Type == event.Restore || e.Type == event.Parked:
		return outside
	case e.Type == event.Segment:
		c.running = true
		return opens
	case e.Type == event.End:
		c.running = false
		return closes
	case c.running, e.Gated:
		return inside
	}
	return between
}

// Draw returns a function that draws each event as a line of [Words] or [Whole],
// and each turn as its chain of segments.
func Draw(w *display.Writer, words func(event.Event) []display.Span) func(event.Event) {
	var c chain
	return func(e event.Event) {
		at := c.place(e)
		if at != outside {
			w.Line(append([]display.Span{display.Faint.F("%4d %s %s ", e.Seq, e.Time.Format(clock), glyphs[at])}, words(e)...)...)
			return
		}
		w.Line()
		switch e.Type {
		case event.Turn:
			w.Line(append([]display.Span{display.Faint.F("%s ", e.Time.Format(dateTime))}, words(e)...)...)
		case event.Restore:
			w.Line(words(e)...)
			w.Linef("%s", e.Message)
		default:
			w.Line(words(e)...)
		}
	}
}
