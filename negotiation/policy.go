package negotiation

import "slices"

// A Policy is the host's word for one start. It is never stored, and is laid
// over the stored boundary at every check. The zero Policy adds no deny entry
// and permits only [Managed].
type Policy struct {
	// Deny is added to every boundary's own. Set Deny.Network for no network.
	Deny Expansion
	// Modes lists which of [External] and [Bypass] are permitted. A session
	// stored with another is managed.
	Modes []Mode
	// FoldCase makes deny entries match in any letter case, as they must on a
	// volume that ignores it.
	FoldCase bool
}

// Over returns the boundary that holds when b is stored and p is the policy.
func (p Policy) Over(b Boundary) Boundary {
	if !slices.Contains(p.Modes, b.Mode) {
		b.Mode = Managed
	}
	b.foldCase = p.FoldCase
	return b.Forbid(p.Deny)
}
