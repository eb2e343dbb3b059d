package upkeep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// An interrupted store lets something happen just before one of its reads.
type interrupted struct {
	requestlog.Store
	reads     atomic.Int64
	before    int64
	meanwhile func()
}

func (s *interrupted) Newest(ctx context.Context, id requestlog.SessionID, from requestlog.Seq) iter.Seq2[requestlog.Frame, error] {
	if s.reads.Add(1) == s.before {
		s.meanwhile()
	}
	return s.Store.Newest(ctx, id, from)
}

// readers read a whole log, as commands do beside a server.
var readers = map[string]func(*testing.T, requestlog.Store) error{
	"backup": func(t *testing.T, store requestlog.Store) error {
		return new(Job).Backup(t.Context(), store, filepath.Join(t.TempDir(), "backup"), nil)
	},
	"export": func(t *testing.T, store requestlog.Store) error {
		var out bytes.Buffer
		if err := new(Job).Export(t.Context(), store, &out); err != nil {
			return err
		}
		_, err := new(Job).Import(t.Context(), Target{Path: filepath.Join(t.TempDir(), "imported")}, bytes.NewReader(out.Bytes()))
		return err
	},
	"verify": func(t *testing.T, store requestlog.Store) error {
		eng, err := engine.New(t.Context(), store, engine.Config{ReadOnly: true})
		if err == nil {
			_, err = eng.Verify(t.Context())
		}
		return err
	},
	"calls": func(t *testing.T, store requestlog.Store) error {
		eng, err := engine.New(t.Context(), store, engine.Config{ReadOnly: true})
		if err != nil {
			return err
		}
		for _, listErr := range eng.Calls(t.Context(), engine.CallFilter{}) {
			err = errors.Join(err, listErr)
		}
		return err
	},
}

func TestAPruneOrAnEraseFailsNoReader(t *testing.T) {
	for name, read := range readers {
		for _, erase := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/erase=", erase), func(t *testing.T) {
				t.Parallel()
				for before := int64(1); ; before++ {
					store := interruptedLog(t, erase)
					store.before = before
					if err := read(t, store); err != nil {
						t.Errorf("before read %d: %v", before, err)
					}
					if store.reads.Load() < before {
						return
					}
				}
			})
		}
	}
}

// interruptedLog has a session and a counter. Meanwhile both are pruned, or the session is erased.
func interruptedLog(t *testing.T, erase bool) *interrupted {
	ctx, log := t.Context(), open(t, filepath.Join(t.TempDir(), "log"), requestlog.OpenCreate)
	eng, err := engine.New(ctx, log, engine.Config{})
	must(t, err)
	_, beginErr := eng.BeginGated(ctx, engine.GatedTurn{Session: "s", Key: "m1"})
	_, askErr := eng.AskCall(ctx, engine.Proposal{Session: "s", Turn: "m1", Tool: "refund", Args: []byte(`{}`)})
	_, endErr := eng.EndGated(ctx, "s", "m1")
	_, _, charge, err := lineage.Empty(record.CounterID(record.Digest{1})).Extend(requestlog.Codec{}, &record.Charged{Limit: "daily", Call: "c"}, time.Now())
	must(t, errors.Join(beginErr, askErr, endErr, err, log.Append(ctx, charge)))
	return &interrupted{Store: log, meanwhile: func() {
		job := new(Job)
		old, err := job.Prunable(ctx, log, time.Now().Add(time.Hour))
		if err == nil && erase {
			err = eng.Erase(ctx, "s")
		} else if err == nil {
			_, err = job.Prune(ctx, log, old)
		}
		if err != nil {
			t.Error(err)
		}
	}}
}
