package requestlog

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/turnstate/turnstate/internal/store/boltfile"
)

// Requests yields the latest frame of each key below before that has the shape of
// a version 7 UUID, in descending order of key. Request ids have that shape and
// begin with their time, so this lists requests newest first. A hashed key that
// happens to have the shape is listed too. After an error about one frame it goes
// on to the others.
func (b *Bolt) Requests(ctx context.Context, before Key) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		for below := boltfile.Key(before); ; {
			run, err := b.requestRun(ctx, below)
			if err != nil {
				yield(Frame{}, err)
			}
			if err != nil || len(run) == 0 {
				return
			}
			for _, r := range run {
				if !yield(r.frame, r.err) {
					return
				}
				below = r.key
			}
		}
	}
}

type listedRequest struct {
	key   boltfile.Key
	frame Frame
	err   error
}

// requestRun reads the next frames of Requests.
func (b *Bolt) requestRun(ctx context.Context, before boltfile.Key) (run []listedRequest, err error) {
	if err := b.usable(ctx); err != nil {
		return nil, err
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	err = b.view(func(tx *boltfile.Tx) error {
		var top topRequests
		for key, at := range b.tail.keys { // first, since these override the index
			if bytes.Compare(key[:], before[:]) < 0 {
				top.offer(boltfile.Entry{Key: key, At: at})
			}
		}
		if err := tx.WalkDown(boltfile.Keys, before, top.offer); err != nil {
			return err
		}
		for i, size := 0, 0; i < len(top) && size < maxRunBytes; i++ {
			f, err := keyedFrame(tx, top[i])
			run, size = append(run, listedRequest{top[i].Key, f, fromFile(err)}), size+len(f.bytes)
		}
		return nil
	})
	return run, err
}

// topRequests holds the maxRun highest request keys that were offered, highest first.
type topRequests []boltfile.Entry

// offer keeps the first entry of each key. It reports whether a lower key could
// still be kept.
func (t *topRequests) offer(e boltfile.Entry) bool {
	descending := func(a, b boltfile.Entry) int { return bytes.Compare(b.Key[:], a.Key[:]) }
	if len(*t) == maxRun && descending(e, (*t)[maxRun-1]) >= 0 {
		return false
	}
	if version, variant := e.Key[6]>>4, e.Key[8]>>6; version != 7 || variant != 2 {
		return true
	}
	if i, found := slices.BinarySearchFunc(*t, e, descending); !found {
		*t = slices.Insert((*t)[:min(len(*t), maxRun-1)], i, e)
	}
	return true
}
