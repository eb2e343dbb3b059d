package timeline

import (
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
	for _, call := range sum.InDoubt {
		lines.addCall("in doubt", call)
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
	(*s)[0] = append((*s)[0], statusTone(turn.Status).F("  %s", turn.Status), plain("%s", note),
		faint("  segment %d, %s", turn.Segments, sum.Time.Format(dateTime)))
	s.add("turn", plain(`"%s" `, display.Shorten(string(turn.Began.Input), excerpt)), faint("in %s", turn.Began.Workspace))
	if d := sum.Denial; d != nil {
		s.add("denied", bad("%s", d.About), plain("%s", byline(d.By, d.Reason)))
	}
	switch r := sum.Request; {
	case sum.Pending != nil:
		s.add("pending", warn("%s", r.Question.Expansion), plain(` "%s"`, r.Question.Justification))
	case r != nil && r.Outcome.Class != negotiation.Denied:
		s.add("asked", plain("%s; %s", r.Question.Expansion, r.Outcome))
	}
	for _, call := range turn.Open {
		if call.Started && turn.Status == negotiation.Running {
			s.addCall("running", call)
		}
	}
}

func (s *summary) addCall(label string, c lineage.Call) {
	s.add(label, warn("%s ", toolName(c.Tool, c.Parent != "")), plain("%s ", display.Shorten(string(c.Args), 2*excerpt)), faint("call %s", c.ID))
}

func (s *summary) add(label string, words ...display.Span) {
	*s = append(*s, append(line{faint("  %s: ", label)}, words...))
}
