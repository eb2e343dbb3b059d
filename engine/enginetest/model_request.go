package enginetest

import "strings"

type request struct {
	number    int
	thing     thing
	turn      *turn
	outcome   string // empty while it is pending
	decision  string
	settledIn *running
	meets     []*need
}

func (r *request) class() string {
	class, _, _ := strings.Cut(r.outcome, " ")
	return class
}

func (m *model) pending() *request {
	if r := m.turn().last; r != nil && r.outcome == "" {
		return r
	}
	return nil
}

func (m *model) ask(c *openCall) {
	r := &request{number: len(m.requests) + 1, thing: c.thing, turn: m.turn(), meets: m.wouldMeet(c.thing)}
	m.store("requested %d", r.number)
	m.requests, r.turn.last, c.request = append(m.requests, r), r, r
	m.needs(c.thing, false)
	if m.put(r, c.words) {
		m.conclude(c)
	}
}

func (m *model) conclude(c *openCall) {
	if r := c.request; r.outcome == "approved" {
		m.result(c, "ok")
	} else {
		m.charge(c, r.class(), r.settledIn == m.live)
	}
}

// put shows a request to the client, and reports whether the segment goes on.
func (m *model) put(r *request, reply []string) bool {
	if m.live.unattended {
		m.closePending("unattended")
		return true
	}
	m.see("prompt %d", r.number)
	switch word := append(reply[:len(reply):len(reply)], "dismiss")[0]; word {
	case "crash":
		panic(death{})
	case "suspend":
		m.end("suspended")
		return false
	case "allow", "allow_turn", "allow_once", "deny":
		m.answer(r, word) // a second answer loses the race
	case "late_deny":
		if r.number > 1 {
			m.answer(m.requests[r.number-2], "deny")
		}
	case "abort":
		m.closePending("aborted")
	case "timeout":
		m.closePending("timed_out")
	case "stop":
		m.closePending("turn_stopped")
	}
	m.closePending("dismissed")
	return true
}

func (m *model) answer(r *request, decision string) {
	late := r.class() == "closed" && decision == "deny"
	switch {
	case r.turn != m.turn() || !m.unfinished() || r.outcome != "" && !late:
	case decision == "deny":
		m.settle(r, "denied", decision)
		r.turn.denied = true
		m.answers++
		m.closePending("aborted")
	case m.blocked(r.thing):
		m.settle(r, "conflict", decision)
	default:
		m.settle(r, "approved", decision)
		m.grants.grant(r.thing, decision)
		m.answers++
		m.granted()
		for _, n := range r.meets {
			n.met = true
		}
		if g := m.live; g != nil {
			g.invalid, g.unresolved = budget{}, budget{}
		}
	}
}

func (m *model) closePending(closure string) {
	if r := m.pending(); r != nil {
		m.settle(r, "closed "+closure, "")
		r.turn.stepClosed = true
	}
}

func (m *model) settle(r *request, outcome, decision string) {
	m.store("outcome %d %s", r.number, outcome)
	r.outcome, r.decision, r.settledIn = outcome, decision, m.live
}
