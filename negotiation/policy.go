package negotiation

import "slices"

// A Policy is the host's limits on every session. It is never stored, so pass
// it at each start. It is laid over the stored boundary at every check. The
// zero Policy adds no deny entry and permits only [Managed].
type Policy struct {
	// Deny is added to every boundary's own. Set Deny.Network for no network.
	Deny Expansion
	// Modes lists which of [External] and [Bypass] are permitted. A session
	// stored with another is managed.
	Modes []Mode
	// FoldCase makes deny entries match in any letter case, as they must on a
	// volume that ignores it.
	FoldCase bool
	// Rules is the part that a rules file holds.
	Rules Rules
}

// Rules say what is always allowed, always denied or always asked about. Deny
// beats Ask, and Ask beats Allow. Package engine takes a relative path in them
// from each session's own workspace.
type Rules struct {
	Allow Expansion
	// Deny may name tools, with [ToolAction].
	Deny Expansion
	// Ask names the tools of which each call needs approval. A * matches any text.
	Ask []string
}

// Over returns the boundary that holds when b is stored and p is the policy.
func (p Policy) Over(b Boundary) Boundary {
	if !slices.Contains(p.Modes, b.Mode) {
		b.Mode = Managed
	}
	b.foldCase = p.FoldCase
	b = b.Grant(p.Rules.Allow, Allow)
	return b.Forbid(p.Deny).Forbid(p.Rules.Deny)
}

// Asks reports whether each call of the tool needs approval.
func (p Policy) Asks(tool string) bool {
	return slices.ContainsFunc(p.Rules.Ask, func(pattern string) bool { return matchesTool(pattern, tool) })
}

// Forbids reports whether p, or a deny entry of b, refuses every call of the tool.
func (p Policy) Forbids(b Boundary, tool string) bool {
	need := ToolAction(tool)
	return b.Deny.forbidsAction(need) || p.Deny.forbidsAction(need) || p.Rules.Deny.forbidsAction(need)
}
