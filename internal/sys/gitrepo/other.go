//go:build !linux

package gitrepo

import (
	"time"

	"github.com/turnstate/turnstate/negotiation"
)

// No command is confined on this system, so none leaves anything to tidy.

func fileClock() time.Time { return time.Now() }

func stampOf(string) stamp { return stamp{} }

// Shelter does nothing.
func (*Layout) Shelter(negotiation.Boundary) (release func(), _ error) { return func() {}, nil }

func restore(string) {}
