package engine_test

import (
	"context"
	"iter"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func TestAWatcherGetsEachRecordOnceFromWhereItAsked(t *testing.T) {
	r := newRig(t)
	seg := r.begin("s", "")
	ctx, leave := context.WithCancel(r.ctx)
	defer leave()
	next, stop := iter.Pull2(r.Watch(ctx, "s", 2))
	defer stop()
	want := requestlog.Seq(3)
	for _, records := range []requestlog.Seq{3, 300} { // the second is more than one read
		for range records {
			r.ok(r.Steer(r.ctx, "s", "more"))
		}
		for head := r.summary("s").Head.Seq; want <= head; want++ {
			if record, err, _ := next(); err != nil || record.Seq != want {
				t.Fatalf("got record %d and %v, want record %d", record.Seq, err, want)
			}
		}
	}
	leave()
	_, err, _ := next()
	r.is(err, context.Canceled)
	r.decide(seg, "prod", negotiation.Allow)
}

func TestResultsAreFoundByTheHostsIdsAfterACrash(t *testing.T) {
	r := newRig(t)
	seg := r.begin("s", "")
	for _, call := range r.step(seg, "old") {
		r.ok(call.Finish(r.ctx, "", []byte("of another turn")))
	}
	_, err := seg.Finish(r.ctx, nil)
	r.ok(err)
	seg = r.begin("s", "")
	for _, call := range r.step(seg, "a", "b", "c") {
		r.ok(call.Finish(r.ctx, "", []byte("first")))
	}
	r.ok(r.step(seg, "b", "c")[0].Finish(r.ctx, negotiation.CodeFailed, []byte("second")))
	r.restart()
	results, err := r.Results(r.ctx, "s")
	r.ok(err)
	r.same([]any{len(results), string(results["a"].Data), string(results["b"].Data), results["b"].Code}, "[2 first second failed]")
}
