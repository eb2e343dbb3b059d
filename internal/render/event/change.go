package event

import (
	"slices"

	"github.com/turnstate/turnstate/negotiation"
)

// A Change is what one record did to the stored boundary.
type Change struct {
	Granted *Expansion       `json:"granted,omitempty"`
	Revoked *Expansion       `json:"revoked,omitempty"`
	Denied  *Expansion       `json:"denied,omitempty"`
	Lifted  *Expansion       `json:"lifted,omitempty"`
	Mode    negotiation.Mode `json:"mode,omitempty"`
}

// changeOf returns the difference between two boundaries, or nil if they have
// one revision.
func changeOf(before, after negotiation.Boundary) *Change {
	if before.Revision == after.Revision {
		return nil
	}
	// A grant that a wider one has replaced is gone from the list, but not revoked.
	left := negotiation.Boundary{Allow: grants(after)}
	_, revoked := left.Judge(minus(grants(before), left.Allow))
	granted := join(minus(after.Allow, before.Allow), minus(left.Allow, join(grants(before), after.Allow)))
	c := &Change{
		Granted: unlessZero(granted), Revoked: unlessZero(revoked),
		Denied: unlessZero(minus(after.Deny, before.Deny)), Lifted: unlessZero(minus(before.Deny, after.Deny)),
	}
	if before.Mode != after.Mode {
		c.Mode = after.Mode
	}
	return c
}

// grants lists b's grants of every lifetime.
func grants(b negotiation.Boundary) negotiation.Expansion {
	return join(append([]negotiation.Expansion{b.Allow, b.Turn}, b.Once...)...)
}

func join(parts ...negotiation.Expansion) (all negotiation.Expansion) {
	for _, x := range parts {
		all.Paths = append(all.Paths, x.Paths...)
		all.Actions = append(all.Actions, x.Actions...)
		all.Hosts = append(all.Hosts, x.Hosts...)
		all.Network = all.Network || x.Network
	}
	return all
}

// minus returns the entries of x that y does not list.
func minus(x, y negotiation.Expansion) negotiation.Expansion {
	return negotiation.Expansion{
		Paths: without(x.Paths, y.Paths), Actions: without(x.Actions, y.Actions), Hosts: without(x.Hosts, y.Hosts),
		Network: x.Network && !y.Network,
	}
}

func without[T comparable](list, others []T) []T {
	drop := make(map[T]bool, len(others))
	for _, item := range others {
		drop[item] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return drop[item] })
}

func unlessZero(x negotiation.Expansion) *Expansion {
	if x.IsZero() {
		return nil
	}
	return expansion(x)
}
