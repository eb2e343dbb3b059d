package timeline

import (
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

// excerpt is how much of a message or of arguments one line shows.
const excerpt = 100

// Within returns the events of a record that lies within a segment, or between
// two. Those that begin or end one need its state too.
func Within(r requestlog.Record) []Event {
	e := At(r.Session, r.Seq, r.Time)
	switch b := r.Body.(type) {
	case *requestlog.Steered:
		e.Text = string(b.Input)
		e = e.as(Input, display.Faint.F("user: "), display.Plain.F("%s", display.Shorten(e.Text, excerpt)))
	case *requestlog.Stepped:
		return e.text(b.Message)
	case *requestlog.Called:
		e.Call, e.Parent, e.Tool, e.Hidden = b.Call, b.Parent, b.Tool, new(b.Parent != "")
		e = e.as(Intent, display.Plain.F("call %s ", toolName(b.Tool, *e.Hidden)), display.Faint.F("%s", display.Shorten(string(b.Args), excerpt)))
	case *requestlog.Started:
		e.Call, e.Boundary = b.Call, b.Boundary
		if e = e.as(Start, display.Faint.F("  started %s", b.Call)); b.Boundary != nil {
			e.Words = append(e.Words, display.Warn.F(", using up its grant"))
		}
	case *requestlog.Finished:
		e.Call, e.Tool, e.Hidden, e.OK, e.Code = b.Call, b.Tool, new(b.Hidden), new(b.Code == ""), b.Code
		if e = e.as(Call, display.Plain.F("  %s: ", toolName(b.Tool, b.Hidden)), display.Good.F("ok")); b.Code != "" {
			e.Words[1] = display.Warn.F("%s", b.Code)
		}
	case *requestlog.Resolved:
		e.Call, e.Resolution, e.By, e.Reason = b.Call, b.Resolution, b.By, b.Why
		e = e.as(Resolved, display.Plain.F("call %s resolved as %s%s", b.Call, b.Resolution, byline(b.By, b.Why)))
	case *requestlog.Requested:
		e = e.Asked(lineage.Request{ID: b.Request, Call: b.Call, Question: b.Question})
	case *requestlog.Answered:
		e = e.Settled(b.Request, b.Outcome())
	case *requestlog.Closed:
		e = e.Settled(b.Request, b.Outcome())
	case *requestlog.Changed:
		e.Boundary, e.By = &b.Boundary, b.By
		e = e.as(Boundary, display.Plain.F("boundary changed to revision %d (%s)%s", b.Boundary.Revision, b.Boundary.Mode, byline(b.By, "")))
	case *requestlog.Replaced:
		e = e.as(History, display.Plain.F("the host replaced the history"))
	case *requestlog.Noted:
		e = e.as(History, display.Faint.F("the host noted its transcript"))
	case *requestlog.Legacy:
		return e.legacy(b)
	case *requestlog.Retired:
		e.Reason = string(b.Why)
		e = e.as(Retired, display.Bad.F("the session was %s, and takes no more turns", b.Why))
	case *requestlog.Skipped:
		e = e.as(Skipped, display.Faint.F("a record of a later release, skipped"))
	default:
		return nil
	}
	return []Event{e}
}

// Begun returns the event that begins the turn's latest segment.
func (e Event) Begun(turn lineage.Turn, denial *lineage.Denial) Event {
	e.Turn, e.Segment, e.Number, e.Denied = turn.ID, turn.Segment, turn.Segments, new(denial != nil)
	if e = e.as(Segment, display.Strong.F("segment %d", turn.Segments)); denial != nil {
		e.Words = append(e.Words, display.Bad.F("  denial restored: %s", denial.About))
	}
	return e
}

// Asked returns the event of a request.
func (e Event) Asked(r lineage.Request) Event {
	e.Request, e.Call, e.Expansion, e.Justification = r.ID, r.Call, expansion(r.Question.Expansion), r.Question.Justification
	return e.as(Request, display.Strong.F("request: %s", r.Question.Expansion),
		display.Plain.F(` "%s" `, e.Justification), display.Faint.F("%s", r.ID))
}

// Settled returns the event of an outcome.
func (e Event) Settled(id requestlog.RequestID, o negotiation.Outcome) Event {
	e.Request, e.Outcome, e.Decision, e.By, e.Reason = id, o.Class, o.Answer.Decision, o.Answer.By, o.Answer.Reason+string(o.Closure)
	tone := display.Warn
	switch o.Class {
	case negotiation.Approved:
		tone = display.Good
	case negotiation.Denied:
		tone = display.Bad
	default:
	}
	return e.as(Outcome, tone.F("  %s", o), display.Plain.F("%s", byline("", o.Answer.Reason)))
}

// Ended returns the events of a segment's end: the model's last words, if it
// had any, and the status.
func (e Event) Ended(r engine.Result) []Event {
	events := e.text(r.Message)
	e.Turn, e.Status, e.Cause, e.HiddenNeeds, e.Reason = r.Turn, r.Status, r.Cause, r.HiddenNeeds, r.Why
	e.FailedCalls, e.Checkpoint = &r.FailedCalls, r.Checkpoint
	var notes []string
	if r.Cause != "" {
		notes = append(notes, causes[r.Cause])
	}
	for _, need := range r.Needs {
		e.Needs, notes = append(e.Needs, expansion(need)), append(notes, "needed: "+need.String())
	}
	if r.HiddenNeeds {
		notes = append(notes, "a hidden call needed more")
	}
	if r.Pending != nil {
		e.Request, notes = r.Pending.ID, append(notes, fmt.Sprintf("waits for request %s", r.Pending.ID))
	}
	if r.Status == negotiation.Interrupted {
		notes = append(notes, "the host died")
	}
	if r.Why != "" {
		notes = append(notes, r.Why)
	}
	if r.FailedCalls > 0 && r.Status.Over() {
		notes = append(notes, fmt.Sprintf("failed calls: %d", r.FailedCalls))
	}
	if e = e.as(End, StatusTone(r.Status).F("%s", r.Status)); notes != nil {
		e.Words = append(e.Words, display.Plain.F(" (%s)", strings.Join(notes, "; ")))
	}
	return append(events, e)
}

var causes = map[negotiation.Cause]string{
	negotiation.CauseDenied:  "a request was denied",
	negotiation.CauseBudget:  "its rounds ran out",
	negotiation.CauseUnmet:   "a need was not granted",
	negotiation.CauseInvalid: "its last request was invalid",
}

// StatusTone returns how a status stands out.
func StatusTone(s negotiation.Status) display.Tone {
	if s == negotiation.Completed || s == negotiation.Running {
		return display.Good
	}
	return display.Warn
}

// Park returns the event of a turn that cannot continue.
func (e Event) Park(p *lineage.Parked) Event {
	if e.Reason, e.Message = string(p.Reason), p.Err.Error(); p.Seq != 0 {
		e.Seq = p.Seq
	}
	return e.as(Parked, display.Bad.F("parked (%s): ", p.Reason), display.Plain.F("%s", e.Message))
}

func (e Event) text(message []byte) []Event {
	if reply, err := toolruntime.Reply(message); err == nil {
		e.Text = reply.Text()
	} else {
		e.Text = fmt.Sprintf("(%d bytes of the host's own)", len(message))
	}
	if e.Text == "" {
		return nil
	}
	return []Event{e.as(Text, display.Faint.F("model: "), display.Plain.F("%s", display.Shorten(e.Text, excerpt)))}
}

func (e Event) legacy(l *requestlog.Legacy) []Event {
	e.Request = requestlog.RequestID(l.Request)
	e.Legacy = &LegacyRow{l.Turn, l.Run, l.Status, l.Reason, l.Expansion, l.Created}
	asked, settled := e, e
	asked.Expansion, asked.Justification = expansion(negotiation.Expansion{}), l.Justification
	settled.Outcome = negotiation.Legacy
	when := ""
	if !l.Created.IsZero() {
		when = l.Created.Format(" of " + dateTime)
	}
	return []Event{
		asked.as(Request, display.Plain.F(`legacy request %s%s: %s "%s"`, l.Request, when, display.Shorten(l.Expansion, excerpt), l.Justification)),
		settled.as(Outcome, display.Warn.F("  legacy"), display.Plain.F(`, said to be "%s"%s`, l.Status, byline("", l.Reason))),
	}
}

func toolName(tool string, hidden bool) string {
	if hidden {
		return tool + " (hidden)"
	}
	return tool
}

func byline(by, why string) (text string) {
	if by != "" {
		text = " by " + by
	}
	if why != "" {
		text += `: "` + why + `"`
	}
	return text
}
