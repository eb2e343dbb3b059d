package enginetest

import "slices"

// The model knows no paths. It looks up what a grant gives and what a deny entry
// blocks, where that is more than the thing itself.
var (
	gives = map[thing][]thing{
		"r/dir":      {"r/dir/file"},
		"w/dir":      {"r/dir", "r/dir/file", "w/dir/file"},
		"w/dir/file": {"r/dir/file"},
	}
	blocks = map[thing][]thing{
		"r/dir":      {"w/dir", "r/dir/file", "w/dir/file"},
		"w/dir":      {"w/dir/file"},
		"r/dir/file": {"w/dir/file"},
	}
	samePath = map[thing][]thing{
		"r/dir": {"w/dir"}, "w/dir": {"r/dir"}, "r/dir/file": {"w/dir/file"}, "w/dir/file": {"r/dir/file"},
	}
)

func related(table map[thing][]thing, from []thing, to thing) bool {
	return slices.ContainsFunc(from, func(t thing) bool { return t == to || slices.Contains(table[t], to) })
}

// grants is the model's boundary.
type grants struct {
	session, turn, once, forbidden []thing
	bypass                         bool
}

func (m *model) blocked(t thing) bool {
	return related(blocks, append(slices.Clip(m.grants.forbidden), thing(m.config.option("forbid"))), t) && t != ""
}

func (m *model) bypassed() bool { return m.grants.bypass && m.config.has("bypass") }

// lasting reports whether t is allowed without spending a grant for one call.
func (m *model) lasting(t thing) bool {
	return t == "" || t == pay || m.bypassed() || related(gives, slices.Concat(m.grants.session, m.grants.turn), t)
}

func (m *model) covered(t thing) bool {
	return !m.blocked(t) && (m.lasting(t) || related(gives, m.grants.once, t))
}

func (g *grants) grant(t thing, decision string) {
	list := map[string]*[]thing{"allow": &g.session, "allow_turn": &g.turn, "allow_once": &g.once}[decision]
	*list = append(*list, t)
}

func (g *grants) spend(t thing) {
	g.once = drop(g.once, slices.IndexFunc(g.once, func(once thing) bool { return related(gives, []thing{once}, t) }))
}

func (g *grants) revoke(t thing) {
	gone := append([]thing{t}, samePath[t]...)
	if slices.Contains(gone, "r/dir") {
		gone = append(gone, "r/dir/file", "w/dir/file")
	}
	for _, list := range []*[]thing{&g.session, &g.turn, &g.once} {
		*list = slices.DeleteFunc(*list, func(t thing) bool { return slices.Contains(gone, t) })
	}
	if slices.Contains(gone, "r/dir/file") && related(gives, slices.Concat(g.session, g.turn, g.once), "r/dir/file") {
		g.forbidden = append(g.forbidden, "r/dir/file")
	}
}

func (m *model) change(verb, word string) {
	t, g := thing(word), &m.grants
	if verb == "widen" && m.blocked(t) || word == "bypass" && !m.config.has("bypass") {
		m.see("refused change")
		return
	}
	m.store("changed")
	switch verb {
	case "widen":
		g.grant(t, "allow")
	case "revoke":
		g.revoke(t)
	case "forbid":
		g.forbidden = append(g.forbidden, t)
	case "lift":
		g.forbidden = slices.DeleteFunc(g.forbidden, func(f thing) bool { return related(samePath, []thing{t}, f) })
	case "mode":
		g.bypass = word == "bypass"
	}
	m.granted()
}
