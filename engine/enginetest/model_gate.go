package enginetest

import (
	"cmp"
	"slices"
	"strings"
)

// A gatedCall is a call of a gated turn. Its name is its order, A or B, and
// then its key, if it has one.
type gatedCall struct {
	name        string
	round       int
	needsAnswer bool
	request     *request // this round's
	closure     string   // lapsed or not_happened
	workers     []string // that have started it
	claimed     bool
	lease       int
	reported    string // by the last worker
	resolution  string
	status      string
}

func (c *gatedCall) order() string { return c.name[:1] }

// chosen returns the turn that a move names, or else the latest.
func (m *model) chosen(mv move) *turn {
	key := cmp.Or(mv.option("key"), m.turn().key)
	if i := slices.IndexFunc(m.turns, func(t *turn) bool { return t.key == key && key != "" }); i >= 0 {
		return m.turns[i]
	}
	return nil
}

func (t *turn) call(name string) *gatedCall {
	if i := slices.IndexFunc(t.gated, func(c *gatedCall) bool { return c.name == name }); i >= 0 {
		return t.gated[i]
	}
	return nil
}

// approval returns the call's unused approval, which may be past its time.
func (c *gatedCall) approval() *request {
	if r := c.request; r != nil && r.outcome == "approved" && !r.used && c.closure == "" && c.status == "" {
		return r
	}
	return nil
}

func (m *model) closure(c *gatedCall) string {
	switch r := c.request; {
	case c.closure != "" || r == nil:
		return c.closure
	case r.outcome == "" && m.expired(r):
		return "timed_out"
	case r.outcome == "conflict":
		return "aborted"
	case c.approval() != nil && m.lapsed(r):
		return "lapsed"
	}
	_, closure, _ := strings.Cut(c.request.outcome, " ")
	return closure
}

func (m *model) doubted(c *gatedCall) bool { return c.claimed && m.now >= c.lease }

func (m *model) stateOf(t *turn, c *gatedCall) string {
	approved := c.approval() != nil && !m.lapsed(c.request)
	needsAnswer := !approved && (c.needsAnswer || m.config.has("ask"))
	switch {
	case c.status != "":
		return "done " + c.status
	case m.doubted(c):
		return "in_doubt"
	case c.claimed:
		return "running"
	case slices.Contains(t.refused, c.order()):
		return "denied"
	case t.status != "gated":
		return "turn_over"
	case m.blocked(pay):
		return "forbidden"
	case needsAnswer && t.denied:
		return "denied"
	case m.closure(c) != "":
		return "closed " + m.closure(c)
	case needsAnswer:
		return "pending"
	case slices.ContainsFunc(t.gated, m.doubted):
		return "blocked"
	}
	return "allowed"
}

// inFlight reports whether a gated call keeps the turn from ending.
func (m *model) inFlight() bool {
	switch calls := m.turn().gated; {
	case slices.ContainsFunc(calls, m.doubted):
		m.see("refused in_doubt")
	case slices.ContainsFunc(calls, func(c *gatedCall) bool { return c.claimed }):
		m.see("refused busy")
	default:
		return false
	}
	return true
}

func (m *model) beginGated(mv move) {
	t := m.chosen(mv)
	switch {
	case t != nil && t.input != mv.option("input"):
		m.see("refused key_reused")
		return
	case t != nil:
	case m.unfinished() && m.turn().status != "gated":
		m.see("refused busy")
		return
	case m.inFlight():
		return
	default:
		if m.unfinished() {
			m.endTurn("superseded")
		}
		m.store("began")
		t = &turn{key: mv.option("key"), input: mv.option("input"), status: "gated", workspace: m.turn().workspace}
		m.turns = append(m.turns, t)
	}
	m.see("turn %s denied=%t", t.status, t.denied)
}

// gateIn makes a move of the gate in a turn that exists.
func (m *model) gateIn(t *turn, mv move) {
	if t == m.turn() && m.unfinished() && t.status != "gated" {
		m.see("refused busy")
		return
	}
	if mv.verb == "end" {
		m.endGated(t)
		return
	}
	if t == m.turn() {
		m.expire()
	}
	c, refusal := t.call(mv.words[0]), ""
	switch mv.verb {
	case "propose":
		c = m.propose(t, c, mv)
	case "start":
		refusal = m.start(t, c, mv.words[1])
	case "report":
		refusal = m.report(t, c, mv.words[1], mv.words[2])
	case "settle":
		refusal = m.settleDoubt(c, mv.words[1])
	}
	if refusal != "" {
		m.see("refused %s", refusal)
	} else {
		m.see("%s is %s", c.name, m.stateOf(t, c))
	}
}

func (m *model) endGated(t *turn) {
	if t.status == "gated" {
		if m.inFlight() {
			return
		}
		withheld := slices.ContainsFunc(t.gated, func(c *gatedCall) bool { return c.status == "" && m.stateOf(t, c) != "allowed" })
		if withheld || len(t.refused) > 0 {
			m.endTurn("permission_handoff")
		} else {
			m.endTurn("completed")
		}
	}
	m.see("turn %s denied=%t", t.status, t.denied)
}

func (m *model) propose(t *turn, c *gatedCall, mv move) *gatedCall {
	asks := !mv.has("unasked")
	switch {
	case c == nil && t.status != "gated":
		return &gatedCall{name: mv.words[0]}
	case t.status != "gated":
		return c
	case c == nil:
		m.store("asked %s round 1", mv.words[0])
		c = &gatedCall{name: mv.words[0], round: 1, needsAnswer: asks}
		t.gated = append(t.gated, c)
	case strings.HasPrefix(m.stateOf(t, c), "closed") && number(mv.option("reopen")) == c.round:
		m.store("asked %s round %d", c.name, c.round+1)
		c.round, c.request, c.closure, c.needsAnswer = c.round+1, nil, "", c.needsAnswer || asks
	case asks && !c.needsAnswer && len(c.workers) == 0:
		m.store("asked %s round %d", c.name, c.round)
		c.needsAnswer = true
	}
	if m.stateOf(t, c) == "pending" && c.request == nil {
		c.request = m.open(&request{thing: pay, order: c.order(), timed: true})
	}
	return c
}

func (m *model) start(t *turn, c *gatedCall, worker string) (refusal string) {
	state := m.stateOf(t, c)
	if state == "running" && c.workers[len(c.workers)-1] == worker {
		return ""
	}
	if state != "allowed" || slices.Contains(c.workers, worker) {
		return "not_allowed"
	}
	m.store("claimed %s", c.name)
	if r := c.approval(); r != nil {
		r.used = true
	}
	c.workers, c.claimed, c.lease, c.reported, c.resolution = append(c.workers, worker), true, m.now+leaseHours, "", ""
	m.abort(c.request)
	return ""
}

func (m *model) report(t *turn, c *gatedCall, worker, status string) (refusal string) {
	holds := len(c.workers) > 0 && c.workers[len(c.workers)-1] == worker
	if holds && c.reported == status {
		return ""
	}
	if !holds || c.reported != "" || t.status != "gated" {
		return "not_holder"
	}
	m.store("reported %s %s", c.name, status)
	c.reported, c.resolution = status, ""
	c.conclude(status)
	m.abort(c.request)
	return ""
}

func (m *model) settleDoubt(c *gatedCall, resolution string) (refusal string) {
	switch {
	case m.doubted(c):
		m.store("resolved %s %s", c.name, resolution)
		c.resolution = resolution
		if resolution == "happened" {
			resolution = "succeeded"
		}
		c.conclude(resolution)
	case c.resolution != resolution:
		return "not_in_doubt"
	}
	return ""
}

func (c *gatedCall) conclude(status string) {
	c.claimed, c.status, c.closure = false, status, ""
	if status == "not_happened" {
		c.status, c.closure, c.needsAnswer = "", "not_happened", true
	}
}
