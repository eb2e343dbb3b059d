package timeline

import (
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Standing is how a session stands. Its JSON fields are a contract.
type Standing struct {
	Type       Type                  `json:"type"`
	Session    requestlog.SessionID  `json:"session"`
	Seq        requestlog.Seq        `json:"seq"`
	Time       time.Time             `json:"time,omitzero"`
	Checkpoint requestlog.Checkpoint `json:"checkpoint,omitzero"`
	Turn       requestlog.TurnID     `json:"turn,omitempty"`
	Workspace  string                `json:"workspace,omitempty"`
	Status     negotiation.Status    `json:"status,omitempty"`
	Segments   int                   `json:"segments,omitempty"`
	// Denied is left out when the session cannot be read, and so it is unknown.
	Denied *bool `json:"denied,omitempty"`
	Ready  bool  `json:"ready"`
	// Unrecovered means that the log does not yet say that the host died.
	Unrecovered bool     `json:"unrecovered,omitempty"`
	Pending     *Event   `json:"pending,omitempty"`
	InDoubt     []Doubt  `json:"in_doubt,omitempty"`
	Parked      *Event   `json:"parked,omitempty"`
	Next        []string `json:"next,omitempty"`

	// Lines tell it to a person.
	Lines [][]display.Span `json:"-"`
}

// A Doubt is a call that may have taken effect.
type Doubt struct {
	Call   requestlog.CallID `json:"call"`
	Tool   string            `json:"tool"`
	Hidden bool              `json:"hidden"`
}

// StandingOf tells a summary, with the commands that would move its session on.
func StandingOf(sum engine.Summary, next []string) Standing {
	turn := sum.Turn
	s := Standing{
		Type: Session, Session: sum.Session, Seq: sum.Head.Seq, Time: sum.Time, Checkpoint: sum.Head, Turn: turn.ID,
		Status: turn.Status, Segments: turn.Segments, Ready: sum.Ready(), Unrecovered: sum.Unrecovered, Next: next,
	}
	s.Lines = [][]display.Span{{display.Strong.F("session %s", sum.Session)}}
	if turn.ID != "" {
		s.Workspace, s.Denied = turn.Began.Workspace, new(sum.Denial != nil)
		s.tellTurn(sum)
	} else if sum.Parked == nil {
		s.say("turn", display.Plain.F("none; its %d records are legacy rows", sum.Head.Seq))
	}
	for _, call := range sum.InDoubt {
		s.InDoubt = append(s.InDoubt, Doubt{Call: call.ID, Tool: call.Tool, Hidden: call.Parent != ""})
		s.sayCall("in doubt", call)
	}
	if p := sum.Parked; p != nil {
		s.Parked = new(At(sum.Session, sum.Head.Seq, sum.Time).Park(p))
		s.say("parked", display.Bad.F("%s: ", p.Reason), display.Plain.F("%v", p.Err))
	}
	return s
}

func (s *Standing) tellTurn(sum engine.Summary) {
	turn, note := sum.Turn, ""
	if turn.Status == negotiation.Interrupted {
		note = " (the host died)"
	} else if turn.Ended != nil && turn.Ended.Why != "" {
		note = " (" + display.Shorten(turn.Ended.Why, 2*excerpt) + ")"
	}
	s.Lines[0] = append(s.Lines[0], StatusTone(turn.Status).F("  %s", turn.Status), display.Plain.F("%s", note),
		display.Faint.F("  segment %d, %s", turn.Segments, sum.Time.Format(dateTime)))
	s.say("turn", display.Plain.F(`"%s" `, display.Shorten(string(turn.Began.Input), excerpt)), display.Faint.F("in %s", s.Workspace))
	if d := sum.Denial; d != nil {
		s.say("denied", display.Bad.F("%s", d.About), display.Plain.F("%s", byline(d.By, d.Reason)))
	}
	switch r := sum.Request; {
	case sum.Pending != nil:
		s.Pending = new(At(r.Session, r.Seq, r.Time).Asked(*r))
		s.say("pending", display.Warn.F("%s", r.Question.Expansion), display.Plain.F(` "%s"`, r.Question.Justification))
	case r != nil && r.Outcome.Class != negotiation.Denied:
		s.say("asked", display.Plain.F("%s; %s", r.Question.Expansion, r.Outcome))
	}
	for _, call := range turn.Open {
		if call.Started && turn.Status == negotiation.Running {
			s.sayCall("running", call)
		}
	}
}

func (s *Standing) sayCall(label string, c lineage.Call) {
	s.say(label, display.Warn.F("%s ", toolName(c.Tool, c.Parent != "")),
		display.Plain.F("%s ", display.Shorten(string(c.Args), 2*excerpt)), display.Faint.F("call %s", c.ID))
}

func (s *Standing) say(label string, words ...display.Span) {
	s.Lines = append(s.Lines, append([]display.Span{display.Faint.F("  %s: ", label)}, words...))
}
