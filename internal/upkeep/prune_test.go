package upkeep

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/internal/retire"
	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
)

func TestACounterIsRemovedWholeOnceItHasRunOut(t *testing.T) {
	t.Run("bbolt", func(t *testing.T) {
		pruneCounters(t, open(t, filepath.Join(t.TempDir(), "log"), requestlog.OpenCreate))
	})
	t.Run("postgres", func(t *testing.T) {
		store, err := postgres.Open(t.Context(), testpg.URL(t), postgres.Config{})
		must(t, err)
		defer store.Close()
		pruneCounters(t, store)
	})
}

func pruneCounters(t *testing.T, store requestlog.Store) {
	ctx, now := t.Context(), time.Now()
	over, binding := record.CounterID(record.Digest{1}), record.CounterID(record.Digest{2})
	for id, until := range map[requestlog.SessionID]time.Duration{over: -time.Hour, binding: time.Hour} {
		_, _, f, err := lineage.Empty(id).Extend(requestlog.Codec{}, &record.Charged{Limit: "daily", Call: "c", Until: now.Add(until)}, now.Add(-48*time.Hour))
		must(t, errors.Join(err, store.Append(ctx, f)))
	}
	eng, err := engine.New(ctx, store, engine.Config{})
	must(t, err)
	must(t, eng.Sweep(ctx))
	job := &Job{Sweep: eng.Sweep}
	sound, err := eng.Verify(ctx)
	if must(t, err); sound != (engine.Report{Records: 2}) {
		t.Errorf("two counters were verified as %+v", sound)
	}
	old, err := job.Prunable(ctx, store, now)
	must(t, err)
	did, err := job.Prune(ctx, store, old)
	_, overErr := store.Head(ctx, over)
	_, bindingErr := store.Head(ctx, binding)
	_, verifyErr := eng.Verify(ctx)
	if must(t, errors.Join(err, bindingErr, verifyErr, eng.VerifyIndex(ctx))); did != (Count{}) || !errors.Is(overErr, requestlog.ErrNotFound) || eng.Erase(ctx, binding) == nil {
		t.Errorf("it counted %+v, the counter gave %v, or one was erased", did, overErr)
	}
}

func TestASalvagedCounterGoesOn(t *testing.T) {
	ctx, path, id := t.Context(), filepath.Join(t.TempDir(), "log"), record.CounterID(record.Digest{1})
	log, state := open(t, path, requestlog.OpenCreate), lineage.Empty(id)
	for _, call := range []requestlog.CallID{"sound", "damaged"} {
		next, _, f, err := state.Extend(requestlog.Codec{}, &record.Charged{Limit: "daily", Call: call}, time.Now())
		must(t, errors.Join(err, log.Append(ctx, f)))
		state = next
	}
	must(t, log.Close())
	image, err := os.ReadFile(path)
	must(t, errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(image, []byte("damaged"), []byte("DAMAGED")), 0o600)))
	did, err := new(Job).Salvage(ctx, path, path+".new")
	must(t, err)
	if head, err := open(t, path+".new", requestlog.OpenRead).Head(ctx, id); err != nil || head.Checkpoint.Seq != 1 || len(did.Barred) > 0 || did.Sessions != 0 {
		t.Errorf("it did %+v, and left %+v, %v", did, head, err)
	}
}

func TestAPruneThatStoppedHalfwayIsFinishedByTheNext(t *testing.T) {
	ctx, log := t.Context(), open(t, deniedLog(t, 3, 2), requestlog.OpenWrite)
	eng, err := engine.New(ctx, log, engine.Config{})
	must(t, err)
	must(t, eng.Sweep(ctx))
	job := &Job{Sweep: eng.Sweep}
	old, err := job.Prunable(ctx, log, time.Now())
	must(t, err)
	_, err = retire.Bar(ctx, log, job.Codec, []requestlog.Checkpoint{old[0].head})
	must(t, err)
	check := func() {
		t.Helper()
		n := 0
		for _, err := range eng.Requests(ctx, engine.RequestFilter{}) {
			must(t, err)
			n++
		}
		must(t, errors.Join(eng.Sweep(ctx), eng.VerifyIndex(ctx)))
		if _, err := eng.Verify(ctx); err != nil || n != 2 {
			t.Errorf("%d requests are listed, and verifying gave %v", n, err)
		}
	}
	check()
	left, err := job.Prunable(ctx, log, time.Time{})
	must(t, err)
	did, err := job.Prune(ctx, log, left)
	head, headErr := log.Head(ctx, old[0].head.Session)
	if must(t, errors.Join(err, headErr)); did.Sessions != 1 || head.Checkpoint.Seq != 1 {
		t.Errorf("it pruned %+v, and left %+v", did, head)
	}
	check()
}
