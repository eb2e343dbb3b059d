package engine_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func TestANoFromTheClientOfAnEndedSegmentReachesTheNext(t *testing.T) {
	for _, status := range []negotiation.Status{negotiation.Suspended, negotiation.Paused, negotiation.Stopped, negotiation.Failed} {
		r := newRig(t)
		first, next := r.begin("s", ""), make(chan *engine.Segment, 1)
		_, err := first.Ask(r.ctx, mayI("prod"), engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
			_, endErr := first.End(r.ctx, status, "")
			seg, err := r.Continue(r.ctx, engine.Continuation{Session: "s"})
			if err = errors.Join(endErr, err); err != nil {
				t.Error(err)
			}
			next <- seg
			return negotiation.Answer{Decision: negotiation.Deny}, nil
		}))
		seg := <-next
		if err == nil || seg == nil {
			t.Fatalf("%s: the request was allowed, or the turn did not continue", status)
		}
		for record, err := range r.Watch(r.ctx, "s", 0) {
			r.ok(err)
			if _, answered := record.Body.(*requestlog.Answered); answered {
				break
			}
		}
		_, err = seg.Ask(r.ctx, mayI("other"), says(negotiation.Allow))
		r.same(verdictOf(err), "negotiation_closed")
	}
}

func TestAClientThatEndsItsGoroutineDismisses(t *testing.T) {
	r := newRig(t)
	outcome, err := r.begin("s", "").Ask(r.ctx, mayI("prod"), engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		runtime.Goexit()
		return negotiation.Answer{Decision: negotiation.Allow}, nil
	}))
	r.same([]any{verdictOf(err), outcome.Closure}, "[closed dismissed]")
}
