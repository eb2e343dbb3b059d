package enginetest

import (
	"strings"

	"pgregory.net/rapid"
)

// randomHistory draws each move to suit the model's state, and keeps those that apply.
var randomHistory = rapid.Custom(func(t *rapid.T) (moves []move) {
	// A history keeps to a few things, so that its grants and needs meet, and has
	// a habit, so that runs of moves that are each rare occur.
	m, d := newModel(), drawer{T: t, things: rapid.SliceOfN(rapid.SampledFrom(things), 2, 4).Draw(t, "things")}
	d.habit = rapid.SampledFrom(habits).Draw(t, "habit")
	for range rapid.IntRange(minMoves, maxMoves).Draw(t, "moves") {
		next := moveOf(strings.Join(strings.Fields(d.line(m)), " "))
		if m.down && next.verb != "recover" {
			m.play(m.config, noFuse)
		}
		if m.applies(next) {
			m.play(next, noFuse)
			moves = append(moves, next)
		}
	}
	return moves
})

var habits = []string{"step", "crash continue step answer", "widen revoke forbid lift", "steer compact crash answer", "recover continue"}

type drawer struct {
	*rapid.T
	things []thing
	habit  string
}

// one draws one of the words, of which "-" is none. Rapid leans to the first.
func (d drawer) one(words string) string {
	return strings.TrimPrefix(rapid.SampledFrom(strings.Fields(words)).Draw(d.T, "word"), "-")
}

func (d drawer) thing() string { return string(rapid.SampledFrom(d.things).Draw(d.T, "thing")) }

func (d drawer) decision() string { return d.one("allow_once allow deny allow_turn") }

func (d drawer) line(m *model) string {
	verbs := "begin begin begin other"
	switch {
	case m.down:
		verbs = "continue recover answer continue other continue begin resolve"
	case m.live != nil && m.live.final():
		verbs = "finish crash other step pause answer"
	case m.live != nil:
		verbs = "step step step other step crash step fail step finish answer other finish pause stop error step"
	case m.unfinished():
		verbs = "continue answer other continue resolve begin continue answer fail abandon"
	}
	verb := d.one(verbs)
	if len(m.turns) > 0 && rapid.IntRange(0, 2).Draw(d.T, "habitual") == 0 {
		verb = d.one(d.habit)
	}
	if verb == "other" {
		verb = d.one("revoke widen forbid recover answer lift steer compact legacy mode begin continue fail")
	}
	return verb + " " + d.rest(verb)
}

func (d drawer) rest(verb string) string {
	switch verb {
	case "begin":
		return d.one("key=1 key=2 - key=3") + " " + d.one("- - - - - - input=other -") + " " + d.one("- - admitted -") + " " + d.segment()
	case "continue":
		return d.one("- accept") + " " + d.segment()
	case "step":
		return d.calls()
	case "answer":
		return d.one("deny allow allow_once allow_turn") + " " + d.one("- - back=1 - back=2 back=1")
	case "resolve":
		return d.one("happened not_happened unknown")
	case "widen", "revoke", "forbid", "lift":
		return d.thing()
	case "mode":
		return d.one("bypass managed")
	case "recover":
		return d.one("- forbid="+d.thing()) + " " + d.one("- bypass") + " " + d.one("- admit=refuse - admit=absent")
	case "fail":
		return d.one("before after") + " " + d.one("1 2 3 4 5 6")
	}
	return ""
}

func (d drawer) segment() string {
	place := d.one("- - - - - in=away in=home -")
	if d.one("- - - - - - unattended -") != "" {
		return place + " unattended"
	}
	return place + " " + d.one("- "+d.reply())
}

func (d drawer) reply() string {
	return d.one("deny allow_once suspend dismiss crash allow allow_turn late_deny blank panic suspend deny allow")
}

func (d drawer) calls() string {
	var calls []string
	for left := rapid.IntRange(1, maxCalls).Draw(d.T, "calls"); left > 0; left-- {
		hidden, tool := d.one("- - hidden"), d.one("ask do look ask do")
		rest := d.thing()
		switch twist := d.one("- - - - bad cut race none - cut bad"); {
		case twist == "bad":
			rest = string(bad)
		case twist == "none" && tool != "ask":
			rest = ""
		case twist == "cut" && tool == "do":
			rest = d.one("w/home "+rest) + " crash"
		case tool != "ask":
		case twist == "race":
			rest += " " + d.decision() + " " + d.decision()
		case twist == "cut" && left == 1:
			rest += " " + d.one("abort timeout stop")
		default:
			rest += " " + d.reply()
		}
		calls = append(calls, strings.TrimSpace(hidden+" "+tool+" "+rest))
	}
	return strings.Join(calls, ", ")
}
