package negotiation

import (
	"slices"
)

// Mode is who enforces a boundary.
type Mode string

// Under External and Bypass there is nothing to negotiate: every need is
// covered, unless it lies inside a deny entry.
const (
	Managed  Mode = "managed"  // the runtime, by the boundary's entries
	External Mode = "external" // a container outside
	Bypass   Mode = "bypass"   // nobody
)

// A Boundary is what a session's tools may touch now. The zero Boundary allows
// nothing.
type Boundary struct {
	// Revision rises by one with every change.
	Revision uint64 `json:"revision"`
	Mode     Mode   `json:"mode"`
	// Allow holds for the session.
	Allow Expansion `json:"allow"`
	// Turn holds until the turn is over.
	Turn Expansion `json:"turn,omitzero"`
	// Once lists grants that each serve one call of this turn.
	Once []Expansion `json:"once,omitempty"`
	// Deny beats every grant. With Deny.Network the network cannot be asked for.
	Deny Expansion `json:"deny"`
	// Links lists the symbolic links through which granted paths were named, so
	// that a command can use those names too. A link allows nothing: it works only
	// while it leads to what is granted.
	Links []string `json:"-"`

	foldCase bool // from the policy; never stored
}

// A Verdict is how a need stands against a boundary.
type Verdict string

// The verdicts.
const (
	Covered  Verdict = "covered"  // the call may run
	Askable  Verdict = "askable"  // the client could grant it
	Conflict Verdict = "conflict" // it lies inside a deny entry
)

// Judge says how need stands, and returns the part of it that is missing or in
// conflict. A parent of a denied path is not in conflict; the deny goes on
// holding inside it.
//
// A path that is not absolute and clean, or a host that is not spelled as
// [ParseHost] gives it, is in conflict: nobody can tell what it leads to.
func (b Boundary) Judge(need Expansion) (Verdict, Expansion) {
	if denied := b.denied(need); !denied.IsZero() {
		return Conflict, denied
	}
	missing := b.lacks(need)
	for _, once := range b.Once {
		missing = once.lacks(missing)
	}
	if missing.IsZero() {
		return Covered, Expansion{}
	}
	return Askable, Expansion{Links: need.Links}.With(missing)
}

// Permits reports whether b allows this access to one path. Resolve the path
// first, with ResolvePath of package engine: an unclean one is never permitted.
func (b Boundary) Permits(path string, access Access) bool {
	verdict, _ := b.Judge(Expansion{Paths: []Entry{{Path: path, Access: access, Scope: Exact}}})
	return verdict == Covered
}

// Negotiable reports whether the runtime enforces b, so that asking makes sense.
func (b Boundary) Negotiable() bool { return b.Mode != External && b.Mode != Bypass }

func (b Boundary) denied(need Expansion) Expansion {
	return Expansion{
		Paths: filter(need.Paths, func(e Entry) bool {
			return !isClean(e.Path) || slices.ContainsFunc(b.Deny.Paths, func(d Entry) bool { return d.forbids(e, b.foldCase) })
		}),
		Network: need.Network && b.Deny.Network,
		Actions: filter(need.Actions, b.Deny.forbidsAction),
		Hosts: filter(need.Hosts, func(h Host) bool {
			return b.Deny.Network || h.validate() != nil || slices.ContainsFunc(b.Deny.Hosts, func(d Host) bool { return d.forbids(h) })
		}),
	}
}

// lacks returns the part of need that the lasting grants do not allow.
func (b Boundary) lacks(need Expansion) Expansion {
	if !b.Negotiable() {
		return Expansion{}
	}
	return b.Turn.lacks(b.Allow.lacks(need))
}

// For returns the boundary that confines one call whose need is covered. Its
// Allow holds the grants for the session and the turn, and that need. It leaves
// out the rest of Once, which is meant for other calls.
func (b Boundary) For(need Expansion) Boundary {
	b.Allow = b.Allow.With(b.Turn).With(b.lacks(need))
	if b.Deny.Network {
		b.Allow.Network, b.Allow.Hosts = false, nil
	}
	b.Turn, b.Once = Expansion{}, nil
	return b.linked(need)
}

// linked returns b with the links of x, as far as there is room.
func (b Boundary) linked(x Expansion) Boundary {
	if len(x.Links) > 0 {
		b.Links = appendNew(b.Links, x.Links)
		b.Links = b.Links[:min(len(b.Links), maxLinks)]
	}
	return b
}

// Grant returns b with x allowed for as long as the decision says. A decision
// that approves nothing grants nothing.
func (b Boundary) Grant(x Expansion, d Decision) Boundary {
	if d.Approves() {
		b, x.Links = b.linked(x), nil
	}
	switch d {
	case Allow:
		b.Allow = b.Allow.With(x)
	case AllowTurn:
		b.Turn = b.Turn.With(x)
	case AllowOnce:
		b.Once = append(slices.Clip(b.Once), x)
	case Deny, DenyCall, DenySession:
	}
	return b
}

// Spend returns b without the grants for one call that need uses up.
func (b Boundary) Spend(need Expansion) Boundary {
	missing := b.lacks(need)
	b.Once = filter(b.Once, func(once Expansion) bool {
		before := missing
		missing = once.lacks(missing)
		return missing.equal(before)
	})
	return b
}

// Forbid returns b with the entries of x denied.
func (b Boundary) Forbid(x Expansion) Boundary {
	b.Deny = Expansion{
		Paths:   appendNew(b.Deny.Paths, x.Paths),
		Network: b.Deny.Network || x.Network,
		Actions: appendNew(b.Deny.Actions, x.Actions),
		Hosts:   appendNew(b.Deny.Hosts, x.Hosts),
	}
	return b
}

// Lift returns b without the deny entries for exactly x's paths, hosts, network
// and actions.
func (b Boundary) Lift(x Expansion) Boundary {
	b.Deny = b.Deny.less(x, func(lifted, e Entry) bool { return e.Path == lifted.Path }, func(lifted, h Host) bool { return h == lifted })
	return b
}

// Revoke returns b without any grant, of any lifetime, for x's actions, its
// hosts, or a path at or below one of its paths. Revoking the network revokes
// every host too. A wider grant, such as of a folder above the path, stays; to
// close a part of it, use [Boundary.Forbid].
func (b Boundary) Revoke(x Expansion) Boundary {
	revoke := func(grants Expansion) Expansion {
		if x.Network {
			grants.Hosts = nil
		}
		return grants.less(x, func(revoked, e Entry) bool { return e.Within(revoked.Path) }, Host.forbids)
	}
	var once []Expansion
	for _, grants := range b.Once {
		if left := revoke(grants); !left.IsZero() {
			once = append(once, left)
		}
	}
	b.Allow, b.Turn, b.Once = revoke(b.Allow), revoke(b.Turn), once
	return b
}

// AfterTurn returns b without the grants that end with a turn.
func (b Boundary) AfterTurn() Boundary {
	b.Turn, b.Once = Expansion{}, nil
	return b
}

// Equal reports whether b and c hold the same entries, whatever their revisions
// and links.
func (b Boundary) Equal(c Boundary) bool {
	return b.Mode == c.Mode && b.Allow.equal(c.Allow) && b.Turn.equal(c.Turn) && b.Deny.equal(c.Deny) &&
		slices.EqualFunc(b.Once, c.Once, Expansion.equal)
}

// Within reports whether b grants nothing that limit does not, for no longer,
// and has all of its deny entries.
func (b Boundary) Within(limit Boundary) bool {
	if b.Equal(limit) {
		return true
	}
	// Each grant for one call must be one of limit's, in the same order.
	once := b.Once
	for _, permitted := range limit.Once {
		if len(once) > 0 && once[0].equal(permitted) {
			once = once[1:]
		}
	}
	return b.Mode == limit.Mode && len(once) == 0 && b.Allow.within(limit.Allow) && b.Turn.within(limit.Turn) &&
		(b.Deny.equal(limit.Deny) || b.Forbid(limit.Deny).Deny.equal(b.Deny))
}

func (x Expansion) within(limit Expansion) bool { return x.equal(limit) || limit.lacks(x).IsZero() }
