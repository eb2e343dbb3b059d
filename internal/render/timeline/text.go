package timeline

import "github.com/turnstate/turnstate/internal/render/display"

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

func (c *chain) place(e Event) rail {
	switch {
	case e.Type == Turn || e.Type == Restore || e.Type == Parked:
		return outside
	case e.Type == Segment:
		c.running = true
		return opens
	case e.Type == End:
		c.running = false
		return closes
	case c.running:
		return inside
	}
	return between
}

// Draw returns a function that draws each event as a line, and each turn as its
// chain of segments.
func Draw(w *display.Writer) func(Event) {
	var c chain
	return func(e Event) {
		at := c.place(e)
		if at != outside {
			w.Line(append([]display.Span{display.Faint.F("%4d %s %s ", e.Seq, e.Time.Format(clock), glyphs[at])}, e.Words...)...)
			return
		}
		w.Line()
		switch e.Type {
		case Turn:
			w.Line(append([]display.Span{display.Faint.F("%s ", e.Time.Format(dateTime))}, e.Words...)...)
		case Restore:
			w.Line(e.Words...)
			w.Linef("%s", e.Message)
		default:
			w.Line(e.Words...)
		}
	}
}
