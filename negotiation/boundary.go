package negotiation

import (
	"errors"
	"fmt"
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
	return Askable, Expansion{}.With(missing)
}

// Permits reports whether b allows this access to one path.
func (b Boundary) Permits(path string, access Access) bool {
	verdict, _ := b.Judge(Expansion{Paths: []Entry{{Path: path, Access: access, Scope: Exact}}})
	return verdict == Covered
}

// Negotiable reports whether the runtime enforces b, so that asking makes sense.
func (b Boundary) Negotiable() bool { return b.Mode != External && b.Mode != Bypass }

func (b Boundary) denied(need Expansion) Expansion {
	return Expansion{
		Paths: filter(need.Paths, func(e Entry) bool {
			return slices.ContainsFunc(b.Deny.Paths, func(d Entry) bool { return d.forbids(e, b.foldCase) })
		}),
		Network: need.Network && b.Deny.Network,
		Actions: filter(need.Actions, func(a Action) bool { return slices.Contains(b.Deny.Actions, a) }),
	}
}

// lacks returns the part of need that the lasting grants do not allow.
func (b Boundary) lacks(need Expansion) Expansion {
	if !b.Negotiable() {
		return Expansion{}
	}
	return b.Turn.lacks(b.Allow.lacks(need))
}

// For returns what confines one call whose need is covered: the lasting grants
// and that need, all in Allow. Grants for one call serve no other.
func (b Boundary) For(need Expansion) Boundary {
	b.Allow = b.Allow.With(b.Turn).With(b.lacks(need))
	b.Allow.Network = b.Allow.Network && !b.Deny.Network
	b.Turn, b.Once = Expansion{}, nil
	return b
}

// Grant returns b with x allowed for as long as the decision says. A decision
// that approves nothing grants nothing.
func (b Boundary) Grant(x Expansion, d Decision) Boundary {
	switch d {
	case Allow:
		b.Allow = b.Allow.With(x)
	case AllowTurn:
		b.Turn = b.Turn.With(x)
	case AllowOnce:
		b.Once = append(slices.Clip(b.Once), x)
	case Deny:
	}
	return b
}

// Spend returns b less the grants for one call on which need relies.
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
	}
	return b
}

// Lift returns b without the deny entries for exactly x's paths, its network
// and its actions.
func (b Boundary) Lift(x Expansion) Boundary {
	b.Deny = b.Deny.less(x, func(e Entry, path string) bool { return e.Path == path })
	return b
}

// Revoke returns b without any grant, of any lifetime, for x's actions, its
// network, or a path at or below one of its paths. A grant of a folder above
// such a path stays; to close a part of it, use [Boundary.Forbid].
func (b Boundary) Revoke(x Expansion) Boundary {
	var once []Expansion
	for _, grant := range b.Once {
		if grant = grant.less(x, Entry.Within); !grant.IsZero() {
			once = append(once, grant)
		}
	}
	b.Allow, b.Turn, b.Once = b.Allow.less(x, Entry.Within), b.Turn.less(x, Entry.Within), once
	return b
}

// AfterTurn returns b without the grants that end with a turn.
func (b Boundary) AfterTurn() Boundary {
	b.Turn, b.Once = Expansion{}, nil
	return b
}

// Equal reports whether b and c hold the same entries, whatever their revisions.
func (b Boundary) Equal(c Boundary) bool {
	return b.Mode == c.Mode && b.Allow.equal(c.Allow) && b.Turn.equal(c.Turn) && b.Deny.equal(c.Deny) &&
		slices.EqualFunc(b.Once, c.Once, Expansion.equal)
}

// Validate reports why b cannot be stored.
func (b Boundary) Validate() error {
	if b.Mode != Managed && b.Negotiable() {
		return errors.New(`the mode must be "managed", "external" or "bypass"`)
	}
	size := 0
	for _, x := range append([]Expansion{b.Allow, b.Turn, b.Deny}, b.Once...) {
		if err := x.validateEntries(); err != nil {
			return err
		}
		size += x.size()
	}
	if size > maxBoundary {
		return fmt.Errorf("the boundary is %d bytes, over the limit of %d", size, maxBoundary)
	}
	return nil
}
