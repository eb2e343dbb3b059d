package negotiation

import (
	"errors"
	"fmt"
	"strings"
)

// Validate reports why b cannot be stored.
func (b Boundary) Validate() error {
	if err := b.ValidateAfter(Boundary{}); err != nil {
		return err
	}
	return checkSize(b.size(), maxBoundary)
}

// ValidateAfter is [Boundary.Validate] for a change to before, which is valid.
// It checks only the entries that are new. A change that grants nothing more has
// some room beyond the size limit, so that the limit never keeps out a refusal.
// It is for packages lineage and engine.
func (b Boundary) ValidateAfter(before Boundary) error {
	if b.Mode != Managed && b.Negotiable() {
		return errors.New(`the mode must be "managed", "external" or "bypass"`)
	}
	errs := []error{b.Allow.validateAfter(before.Allow), b.Turn.validateAfter(before.Turn), b.Deny.validateAfter(before.Deny)}
	for _, once := range b.Once[shared(b.Once, before.Once, Expansion.equal):] {
		errs = append(errs, once.validateAfter(Expansion{}))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	size := b.size()
	if size > maxBoundary && size-b.Deny.size() <= before.size()-before.Deny.size() {
		return checkSize(size, maxBoundary+denialRoom)
	}
	return checkSize(size, maxBoundary)
}

func checkSize(size, limit int) error {
	if size > limit {
		return fmt.Errorf("the boundary is %d bytes, over the limit of %d", size, limit)
	}
	return nil
}

func (b Boundary) size() int {
	size := b.Allow.size() + b.Turn.size() + b.Deny.size()
	for _, once := range b.Once {
		size += once.size()
	}
	return size
}

// Validate reports why x is not a well-formed need. An empty need is one.
func (x Expansion) Validate() error {
	if n := len(x.Paths) + len(x.Actions) + len(x.Hosts); n > maxEntries {
		return fmt.Errorf("it has %d entries, over the limit of %d", n, maxEntries)
	}
	return x.validateAfter(Expansion{})
}

func (x Expansion) validateAfter(before Expansion) error {
	return errors.Join(validateList("paths", x.Paths, before.Paths), validateList("actions", x.Actions, before.Actions),
		validateList("hosts", x.Hosts, before.Hosts))
}

func validateList[T interface {
	comparable
	validate() error
}](name string, list, valid []T) error {
	for i := shared(list, valid, func(a, b T) bool { return a == b }); i < len(list); i++ {
		if err := list[i].validate(); err != nil {
			return fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	return nil
}

// shared returns the length of the start that a and b have in common.
func shared[T any](a, b []T, equal func(T, T) bool) (n int) {
	if len(a) > 0 && len(b) > 0 && &a[0] == &b[0] { // the same memory
		return min(len(a), len(b))
	}
	for n < len(a) && n < len(b) && equal(a[n], b[n]) {
		n++
	}
	return n
}

func (x Expansion) size() (n int) {
	for _, e := range x.Paths {
		n += len(e.Path) + entryOverhead
	}
	for _, a := range x.Actions {
		n += len(a.Name) + len(a.Resource) + entryOverhead
	}
	for _, h := range x.Hosts {
		n += len(h) + entryOverhead
	}
	return n
}

// Validate reports why q cannot be asked.
func (q Question) Validate() error {
	switch {
	case q.Expansion.IsZero():
		return errors.New("it asks for no path, no host, no network and no action")
	case strings.TrimSpace(q.Justification) == "":
		return errors.New("it has no justification")
	}
	return errors.Join(q.Expansion.Validate(), checkText("the justification", q.Justification, maxText))
}
