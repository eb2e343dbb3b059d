package enginetest

import "slices"

// A need is something that a call or a request lacked. It lasts for its turn.
type need struct {
	thing thing
	order string // if what it lacks is the approval of a call
	met   bool   // the grants once covered it, whatever the policy said
	// hiddenIn is the segment of a hidden call's need. Only that segment knows
	// what was needed, and it keeps its own list.
	hiddenIn *running
}

func (m *model) needs(c *openCall, hidden bool) {
	n := &need{thing: c.thing}
	if !m.blocked(pay) {
		n.order = c.order
	}
	if hidden {
		n.hiddenIn, m.live.hidden = m.live, append(m.live.hidden, n)
	}
	m.turn().needs = append(m.turn().needs, n)
	m.granted()
}

// granted follows each change of the grants.
func (m *model) granted() {
	g := m.grants
	for _, n := range m.turn().needs {
		if n.hiddenIn == nil && related(gives, slices.Concat(g.session, g.turn, g.once), n.thing) && !related(blocks, g.forbidden, n.thing) {
			n.met = true
		}
	}
	m.forget(m.covered)
}

// forget drops from the running segment's list the hidden needs that are met.
func (m *model) forget(met func(thing) bool) {
	if g := m.live; g != nil {
		g.hidden = slices.DeleteFunc(g.hidden, func(n *need) bool { return met(n.thing) })
	}
}

// wouldMeet returns the hidden needs that a grant of t would cover.
func (m *model) wouldMeet(t thing) (met []*need) {
	for _, n := range m.live.hidden {
		if !m.blocked(n.thing) && related(gives, []thing{t}, n.thing) {
			met = append(met, n)
		}
	}
	return met
}

// withheld reports whether the turn lacks anything, now that it finishes.
func (m *model) withheld() bool {
	m.forget(m.covered)
	return len(m.live.hidden) > 0 || slices.ContainsFunc(m.turn().needs, func(n *need) bool {
		if n.hiddenIn != nil {
			return n.hiddenIn != m.live && !n.met
		}
		if n.order != "" {
			return !n.met
		}
		byPolicy := m.blocked(n.thing) && !related(blocks, m.grants.forbidden, n.thing)
		return !m.covered(n.thing) && (!n.met || byPolicy)
	})
}
