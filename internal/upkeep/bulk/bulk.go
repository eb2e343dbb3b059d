// Package bulk loads many sessions into a store, fast and in bounded memory.
package bulk

import (
	"cmp"
	"context"
	"sync"

	"github.com/turnstate/turnstate/requestlog"
)

// A round of appends ends at the first of these. They bound the goroutines and
// the memory of a load, and are ample to make its syncs negligible.
const maxSessions, maxBytes = 1024, 4 << 20

// A Loader gathers frames and appends each session's at once, all sessions side
// by side, so that a store can commit them together. It is not safe for
// concurrent use. After an error some sessions may be stored and others not.
type Loader struct {
	store    requestlog.Store
	sessions map[requestlog.SessionID][]requestlog.Frame
	bytes    int
}

// New returns a Loader that appends to store.
func New(store requestlog.Store) *Loader {
	return &Loader{store: store, sessions: map[requestlog.SessionID][]requestlog.Frame{}}
}

// Add takes the next frame of any session, and keeps its bytes.
func (l *Loader) Add(ctx context.Context, f requestlog.Frame) error {
	l.sessions[f.Session()] = append(l.sessions[f.Session()], f)
	if l.bytes += len(f.Bytes()); l.bytes < maxBytes && len(l.sessions) < maxSessions {
		return nil
	}
	return l.Flush(ctx)
}

// Flush returns once every frame that was added is durable.
func (l *Loader) Flush(ctx context.Context) error {
	var wg sync.WaitGroup
	errs, i := make([]error, len(l.sessions)), 0
	for _, frames := range l.sessions {
		err := &errs[i]
		wg.Go(func() { *err = l.store.Append(ctx, frames...) })
		i++
	}
	wg.Wait()
	clear(l.sessions)
	l.bytes = 0
	return cmp.Or(errs...)
}
