package engine

import (
	"fmt"
	"time"
)

const (
	// maxArgs bounds a call's arguments, which are stored and sent back to the model.
	maxArgs = 4 << 20
	// maxEntry bounds other history, leaving room in a 16 MiB record for a boundary.
	maxEntry = 14 << 20
	// maxName bounds a tool's name, a host's call id and who did something, like any id.
	maxName = 256
	// maxReason bounds why something was done, which a person must read.
	maxReason = 4 << 10
	// maxNeeds bounds the needs that a result lists; more would not be read.
	maxNeeds = 32
	// maxFaults bounds the faults that a verification lists, likewise.
	maxFaults = 64
	// clientGrace is how long a cancelled client may take to hand in an answer
	// that it already has, before its request is closed.
	clientGrace = 250 * time.Millisecond
	// orphanPause is the wait between attempts to recover a session that this
	// host gave up, which its peers cannot continue meanwhile.
	orphanPause = time.Second
	// maxIdleSessions and maxIdleBytes bound the sessions that stay in memory
	// between operations. The bytes leave room for the largest gated turn.
	maxIdleSessions, maxIdleBytes = 1024, 96 << 20
	// recoverers is how many sessions recover at once, and so share a commit.
	recoverers = 64
)

func within(what string, size, limit int) error {
	if size > limit {
		return as(ErrInvalid, fmt.Errorf("%s: %d bytes is over the limit of %d", what, size, limit))
	}
	return nil
}
