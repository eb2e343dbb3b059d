package timeline

import (
	"fmt"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
)

// Summary describes a session's current state in a few lines.
func Summary(sum engine.Summary) [][]display.Span {
	lines := summary{{strong("session %s", sum.Session)}}
	if sum.Turn.ID != "" {
		lines.addTurn(sum)
	} else if sum.Parked == nil {
		lines.add("turn", plain("none; its %d records are legacy rows", sum.Head.Seq))
	}
	for _, c := range sum.Calls {
		if c.State != negotiation.CallInDoubt {
			lines.addGated(c)
		}
	}
	for _, c := range sum.InDoubt {
		lines.addCall("in doubt", c)
	}
	if p := sum.Parked; p != nil {
		lines.add("parked", bad("%s: ", p.Reason), plain("%v", p.Err))
	}
	return lines
}

type summary []line

func (s *summary) addTurn(sum engine.Summary) {
	turn, note := sum.Turn, ""
	if turn.Status == negotiation.Interrupted {
		note = " (the host died)"
	} else if turn.Ended != nil && turn.Ended.Why != "" {
		note = " (" + display.Shorten(turn.Ended.Why, 2*excerpt) + ")"
	}
	part, place := fmt.Sprintf("segment %d", turn.Segments), "in "+turn.Began.Workspace
	if turn.Began.Gated {
		part, place = fmt.Sprintf(`key "%s"`, turn.Began.Key), "through the gate"
	} else if turn.Began.Workspace == "" {
		place = "with no workspace"
	}
	(*s)[0] = append((*s)[0], statusTone(turn.Status).F("  %s", turn.Status), plain("%s", note), faint("  %s, %s", part, stamp(sum.Time)))
	s.add("turn", plain(`"%s" `, display.Shorten(string(turn.Began.Input), excerpt)), faint("%s", place))
	if d := sum.Denial; d != nil {
		s.add("denied", bad("%s", d.About), plain("%s", byline(d.By, d.Reason)))
	}
	switch r := sum.Request; {
	case r == nil, len(sum.Calls) > 0: // each open call has its own line
	case sum.Pending != nil && r.OfCall:
		s.add("pending", warn("%s", about(r)), until(r.Deadline))
	case sum.Pending != nil:
		s.add("pending", warn("%s", about(r)), plain(` "%s"`, r.Question.Justification), until(r.Deadline))
	case r.OfCall || r.Outcome.Class != negotiation.Denied: // a denial of access has its line already
		s.add("asked", plain("%s; %s", about(r), r.Outcome))
	}
	for _, c := range turn.Open {
		if c.Started && turn.Status == negotiation.Running {
			s.addCall("running", c)
		}
	}
}

func (s *summary) addGated(c lineage.GatedCall) {
	id := faint(" call %s", c.ID)
	if c.State == negotiation.CallPending && c.Request != "" {
		id = faint(" request %s", c.Request)
	}
	s.add(string(c.State), warn("%s", call(c.Tool, c.Args)), id, until(c.Until))
}

func until(t time.Time) display.Span {
	if t.IsZero() {
		return display.Span{}
	}
	return faint(" until %s", stamp(t))
}

func (s *summary) addCall(label string, c lineage.Call) {
	s.add(label, warn("%s ", toolName(c.Tool, c.Parent != "")), plain("%s ", display.Args(c.Args)), faint("call %s", c.ID))
}

func (s *summary) add(label string, words ...display.Span) {
	*s = append(*s, append(line{faint("  %s: ", label)}, words...))
}
