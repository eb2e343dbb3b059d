package remote

import (
	"testing"
	"time"
)

// Patient makes a host wait for its guests however slow the machine is.
func Patient(t *testing.T) {
	usual := linger
	linger = time.Minute
	t.Cleanup(func() { linger = usual })
}
