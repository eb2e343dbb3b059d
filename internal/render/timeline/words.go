package timeline

import (
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// excerpt is how many characters of a message or of arguments one line shows.
const excerpt = 100

// The tones, by shorter names.
var plain, faint, strong, good, warn, bad = display.Plain.F, display.Faint.F, display.Strong.F, display.Good.F, display.Warn.F, display.Bad.F

type line = []display.Span

// Words describes an event in one line.
func Words(e event.Event) []display.Span {
	switch e.Type {
	case event.Turn:
		words := line{strong(`turn "%s" `, display.Shorten(e.Text, excerpt)), faint("%s", e.Turn)}
		if !e.Boundary.Negotiable() {
			words = append(words, warn("  boundary: %s", e.Boundary.Mode))
		}
		return words
	case event.Segment:
		if e.Denial != nil {
			return line{strong("segment %d", e.Number), bad("  denial restored: %s", e.Denial.About)}
		}
		return line{strong("segment %d", e.Number)}
	case event.Text:
		return line{faint("model: "), plain("%s", display.Shorten(e.Text, excerpt))}
	case event.Request:
		return request(e)
	case event.Outcome:
		return append(outcome(e), verdict(e)...)
	case event.End:
		return end(e)
	case event.Parked:
		return line{bad("parked (%s): ", e.Reason), plain("%s", e.Message)}
	case event.Restore:
		if d := e.Denial; d != nil {
			return line{strong("restore: "), bad("the denial of %s%s (record %d)", d.About, byline(d.By, ""), d.Seq), plain(", and nothing else.")}
		}
		return line{strong("restore: "), good("no denial"), plain(".")}
	}
	return record(e.Body)
}

func record(body requestlog.Body) line {
	switch b := body.(type) {
	case *requestlog.Steered:
		return line{faint("user: "), plain("%s", display.Shorten(string(b.Input), excerpt))}
	case *requestlog.Called:
		return line{plain("call %s ", toolName(b.Tool, b.Parent != "")), faint("%s", display.Shorten(string(b.Args), excerpt))}
	case *requestlog.Started:
		if b.Boundary != nil {
			return line{faint("  started %s", b.Call), warn(", using up its grant")}
		}
		return line{faint("  started %s", b.Call)}
	case *requestlog.Finished:
		if b.Code != "" {
			return line{plain("  %s: ", toolName(b.Tool, b.Hidden)), warn("%s", b.Code)}
		}
		return line{plain("  %s: ", toolName(b.Tool, b.Hidden)), good("ok")}
	case *requestlog.Resolved:
		return line{plain("call %s resolved as %s%s", b.Call, b.Resolution, byline(b.By, b.Why))}
	case *requestlog.Changed:
		return line{plain("boundary changed to revision %d (%s)%s", b.Boundary.Revision, b.Boundary.Mode, byline(b.By, ""))}
	case *requestlog.Replaced:
		return line{plain("the host replaced the history")}
	case *requestlog.Noted:
		return line{faint("the host noted its transcript")}
	case *requestlog.Retired:
		return line{bad("the session was %s, and takes no more turns", b.Why)}
	}
	return line{faint("a record of a later release, skipped")}
}

func request(e event.Event) line {
	if e.Legacy == nil {
		return line{strong("request: %s", e.Expansion), plain(` "%s" `, e.Justification), faint("%s", e.Request)}
	}
	when := ""
	if !e.Legacy.Created.IsZero() {
		when = e.Legacy.Created.Format(" of " + dateTime)
	}
	return line{plain(`legacy request %s%s: %s "%s"`, e.Request, when, display.Shorten(e.Legacy.Expansion, excerpt), e.Justification)}
}

func outcome(e event.Event) line {
	if e.Legacy != nil {
		return line{warn("  legacy"), plain(`, said to be "%s"%s`, e.Legacy.Status, byline("", e.Legacy.Reason))}
	}
	o, tone := e.Body.(interface{ Outcome() negotiation.Outcome }).Outcome(), warn
	switch o.Class {
	case negotiation.Approved:
		tone = good
	case negotiation.Denied:
		tone = bad
	}
	return line{tone("  %s", o), plain("%s", byline("", o.Answer.Reason))}
}

// verdict says whether a continuation would restore an outcome. Only a replay knows.
func verdict(e event.Event) line {
	switch {
	case e.Restored == nil:
		return nil
	case *e.Restored:
		return line{strong("  [restored: %s]", e.Why)}
	}
	return line{faint("  [ignored: %s]", e.Why)}
}

var causes = map[negotiation.Cause]string{
	negotiation.CauseDenied:  "a request was denied",
	negotiation.CauseBudget:  "its rounds ran out",
	negotiation.CauseUnmet:   "a need was not granted",
	negotiation.CauseInvalid: "its last request was invalid",
}

func end(e event.Event) line {
	var notes []string
	if e.Cause != "" {
		notes = append(notes, causes[e.Cause])
	}
	for _, need := range e.Needs {
		notes = append(notes, "needed: "+need.String())
	}
	if e.HiddenNeeds {
		notes = append(notes, "a hidden call needed more")
	}
	if e.Request != "" {
		notes = append(notes, fmt.Sprintf("waits for request %s", e.Request))
	}
	if e.Status == negotiation.Interrupted {
		notes = append(notes, "the host died")
	}
	if e.Reason != "" {
		notes = append(notes, e.Reason)
	}
	if *e.FailedCalls > 0 && e.Status.Over() {
		notes = append(notes, fmt.Sprintf("failed calls: %d", *e.FailedCalls))
	}
	words := line{statusTone(e.Status).F("%s", e.Status)}
	if notes != nil {
		words = append(words, plain(" (%s)", strings.Join(notes, "; ")))
	}
	return append(words, plain("%s", byline(e.By, "")))
}

func statusTone(s negotiation.Status) display.Tone {
	if s == negotiation.Completed || s == negotiation.Running {
		return display.Good
	}
	return display.Warn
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
