package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/internal/store/boltfile"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// Salvaged is what a salvage found.
type Salvaged struct {
	Count
	// Barred lists the sessions that may have lost records, and can never continue.
	Barred []requestlog.SessionID `json:"barred"`
	// Nameless means that a lost record may be of a session that left no trace,
	// whose id the new log cannot bar.
	Nameless bool `json:"nameless_losses"`
}

// A remnant is what has been found of one session.
type remnant struct {
	last   boltfile.Position
	broken bool
}

// Salvage copies what still verifies from the bbolt log at path, which it does
// not change, to a new log.
func (j *Job) Salvage(ctx context.Context, path, newPath string) (did Salvaged, err error) {
	remains, err := boltfile.Scan(path)
	switch {
	case errors.Is(err, boltfile.ErrLocked):
		return did, fmt.Errorf("open %s: %w", path, requestlog.ErrLocked)
	case errors.Is(err, boltfile.ErrNewer):
		return did, fmt.Errorf("open %s: %w: %w", path, requestlog.ErrNewer, err)
	case err != nil:
		return did, err
	}
	defer remains.Close()
	did.Barred = []requestlog.SessionID{}
	err = j.add(ctx, Target{Path: newPath}, fromSalvage, func(w *writer) error {
		found, err := did.copy(ctx, remains, w)
		if err != nil {
			return err
		}
		if len(found) == 0 && did.Nameless {
			return fmt.Errorf("%w: %s holds no record that can be read", requestlog.ErrDamaged, path)
		}
		for _, id := range slices.Sorted(maps.Keys(found)) {
			if record.IsCounter(id) {
				continue // it goes on from what is left of it, or nobody could start that tool again
			}
			did.Sessions++
			if r := found[id]; r.broken || !remains.EndsAt(string(id), r.last) {
				if err := did.bar(ctx, w, id); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return did, err
}

// copy takes each session's records up to the first that the fold refuses.
func (did *Salvaged) copy(ctx context.Context, remains *boltfile.Remains, w *writer) (map[requestlog.SessionID]remnant, error) {
	found := map[requestlog.SessionID]remnant{}
	last, exact := remains.Count()
	unaccounted := int64(last)
	for record := range remains.Records() {
		f, err := requestlog.ParseFrame(record.Frame)
		if err != nil {
			continue // it counts as lost
		}
		unaccounted--
		r := found[f.Session()]
		r.last = record.At
		if !r.broken {
			err = w.copy(ctx, f)
			_, r.broken = errors.AsType[*lineage.Parked](err)
			if err != nil && (!r.broken || !errors.Is(err, requestlog.ErrDamaged)) {
				return nil, err // another key or a later release is no damage
			}
		}
		found[f.Session()] = r
		if !r.broken {
			did.Records++
		}
	}
	did.Nameless = !exact || unaccounted > 0
	return found, nil
}

func (did *Salvaged) bar(ctx context.Context, w *writer, id requestlog.SessionID) error {
	state, err := w.state(ctx, id)
	if err != nil {
		return err
	}
	did.Barred = append(did.Barred, id)
	if state.Activity() == requestlog.Idle && state.Parked() != nil {
		return nil //nolint:nilerr // it was barred already
	}
	return w.write(ctx, id, &record.Retired{Why: record.Salvaged})
}
