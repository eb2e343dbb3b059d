package negotiation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Expansion is a set of paths, named actions and the network: what a call
// needs, a request asks for, or a boundary allows or denies.
type Expansion struct {
	Paths   []Entry  `json:"paths,omitempty"`
	Network bool     `json:"network"`
	Actions []Action `json:"actions,omitempty"`
}

// IsZero reports whether x names nothing.
func (x Expansion) IsZero() bool {
	return len(x.Paths) == 0 && len(x.Actions) == 0 && !x.Network
}

// Validate reports why x is not a well-formed need. An empty need is one.
func (x Expansion) Validate() error {
	if n := len(x.Paths) + len(x.Actions); n > maxEntries {
		return fmt.Errorf("it has %d entries, over the limit of %d", n, maxEntries)
	}
	return x.validateEntries()
}

func (x Expansion) validateEntries() error {
	for i, e := range x.Paths {
		if err := e.validate(); err != nil {
			return fmt.Errorf("paths[%d]: %w", i, err)
		}
	}
	for i, a := range x.Actions {
		if err := a.validate(); err != nil {
			return fmt.Errorf("actions[%d]: %w", i, err)
		}
	}
	return nil
}

// With returns all that x or more allows, less the entries that the added ones
// make redundant.
func (x Expansion) With(more Expansion) Expansion {
	if more = x.lacks(more); more.IsZero() {
		return x
	}
	if x.Network = x.Network || more.Network; len(more.Paths) > 0 {
		x.Paths = slices.Clone(x.Paths)
	}
	for _, e := range more.Paths {
		if !x.coversPath(e) {
			x.Paths = append(slices.DeleteFunc(x.Paths, e.covers), e)
		}
	}
	x.Actions = appendNew(x.Actions, more.Actions)
	return x
}

// String lists x in words, for a person or a model. It escapes nothing.
func (x Expansion) String() string {
	var parts []string
	for _, e := range x.Paths {
		parts = append(parts, fmt.Sprintf("%s %s (%s)", e.Access, e.Path, e.Scope))
	}
	if x.Network {
		parts = append(parts, "network")
	}
	for _, a := range x.Actions {
		parts = append(parts, fmt.Sprintf("action %q on %q", a.Name, a.Resource))
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// lacks returns the part of need that x does not allow.
func (x Expansion) lacks(need Expansion) Expansion {
	return Expansion{
		Paths:   filter(need.Paths, func(e Entry) bool { return !x.coversPath(e) }),
		Network: need.Network && !x.Network,
		Actions: filter(need.Actions, func(a Action) bool { return !slices.Contains(x.Actions, a) }),
	}
}

// less returns x without y's network and actions, and without the entries that
// match one of y's paths.
func (x Expansion) less(y Expansion, match func(e Entry, path string) bool) Expansion {
	x = Expansion{Network: y.Network, Actions: y.Actions}.lacks(x)
	x.Paths = filter(x.Paths, func(e Entry) bool {
		return !slices.ContainsFunc(y.Paths, func(other Entry) bool { return match(e, other.Path) })
	})
	return x
}

func (x Expansion) coversPath(need Entry) bool {
	return slices.ContainsFunc(x.Paths, func(e Entry) bool { return e.covers(need) })
}

func (x Expansion) equal(y Expansion) bool {
	return x.Network == y.Network && slices.Equal(x.Paths, y.Paths) && slices.Equal(x.Actions, y.Actions)
}

func (x Expansion) size() (n int) {
	for _, e := range x.Paths {
		n += len(e.Path) + entryOverhead
	}
	for _, a := range x.Actions {
		n += len(a.Name) + len(a.Resource) + entryOverhead
	}
	return n
}

// A Question is what a request puts to the client.
type Question struct {
	Expansion     Expansion `json:"expansion,omitzero"`
	Justification string    `json:"justification,omitzero"`
}

// Validate reports why q cannot be asked.
func (q Question) Validate() error {
	switch {
	case q.Expansion.IsZero():
		return errors.New("it asks for no path, no network and no action")
	case strings.TrimSpace(q.Justification) == "":
		return errors.New("it has no justification")
	}
	return errors.Join(q.Expansion.Validate(), checkText("the justification", q.Justification, maxText))
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// appendNew adds the values that have lacks, and never writes into have.
func appendNew[T comparable](have, more []T) []T {
	have = slices.Clip(have)
	for _, v := range more {
		if !slices.Contains(have, v) {
			have = append(have, v)
		}
	}
	return have
}
