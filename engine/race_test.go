package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"go.uber.org/goleak"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A peer is one of several live hosts of a store, as a database server has them.
type peer struct {
	requestlog.Store
	holders *holders
}

type holders struct {
	sync.Mutex
	of map[requestlog.SessionID]*peer
}

func (p *peer) Append(ctx context.Context, frames ...requestlog.Frame) error {
	runtime.Gosched() // let another host move the head
	p.holders.Lock()
	defer p.holders.Unlock()
	if err := p.Store.Append(ctx, frames...); err != nil {
		return err
	}
	if last := frames[len(frames)-1]; last.Activity() != requestlog.Running {
		delete(p.holders.of, last.Session())
	} else if p.holders.of[last.Session()] == nil {
		p.holders.of[last.Session()] = p
	}
	return nil
}

func (p *peer) Head(ctx context.Context, id requestlog.SessionID) (requestlog.Head, error) {
	p.holders.Lock()
	defer p.holders.Unlock()
	head, err := p.Store.Head(ctx, id)
	if holder := p.holders.of[id]; holder != nil && holder != p {
		head.Holder = requestlog.Peer
	}
	return head, err
}

// A standing is a turn with one request, in the sequential specification.
type standing struct {
	running bool
	outcome string // empty, "allow", "deny" or "closed"
}

var sequential = porcupine.Model{
	Init: func() any { return standing{} },
	Step: func(state, input, output any) (bool, any) {
		s, want := state.(standing), ""
		switch op := input.(string); op {
		case "claim":
			want, s.running = fmt.Sprint("won ", !s.running), true
		case "stop":
			if s.running = false; s.outcome == "" {
				s.outcome = "closed"
			}
		case "allow", "deny":
			if s.outcome == "" || s.outcome == "closed" && op == "deny" {
				s.outcome = op
			}
			want = fmt.Sprint(s.outcome, s.outcome == op)
		case "read":
			want = fmt.Sprint(s, s.outcome == "deny")
		case "check":
			want = fmt.Sprint(s.outcome == "allow")
		}
		return output == want, s
	},
}

func shortly(o negotiation.Outcome) string {
	if o.Class == negotiation.Closed {
		return "closed"
	}
	return string(o.Answer.Decision)
}

// A racer makes operations on one session, and keeps the segment that it wins.
type racer struct {
	*engine.Engine
	session requestlog.SessionID
	request requestlog.RequestID
	segment *engine.Segment
	waiter  sync.WaitGroup
}

func (c *racer) do(ctx context.Context, op string) (string, error) {
	switch op {
	case "claim":
		seg, err := c.Continue(ctx, engine.Continuation{Session: c.session})
		if errors.Is(err, engine.ErrBusy) {
			return "won false", nil
		}
		if c.segment = seg; err == nil {
			c.waiter.Go(func() { _, _ = seg.Resume(ctx, engine.Elsewhere()) }) // it must wake, whatever wins
		}
		return "won true", err
	case "stop":
		_, err := c.segment.End(ctx, negotiation.Stopped, "")
		c.segment = nil
		return "", err
	case "read":
		sum, err := c.Summary(ctx, c.session)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(standing{sum.Turn.Status == negotiation.Running, shortly(sum.Request.Outcome)}, sum.Denial != nil), nil
	case "check":
		b, err := c.Boundary(ctx, c.session)
		return fmt.Sprint(len(b.Allow.Actions) > 0), err
	}
	outcome, err := c.Answer(ctx, c.request, negotiation.Answer{Decision: negotiation.Decision(op)})
	if settled, lost := errors.AsType[*engine.Settled](err); lost {
		return fmt.Sprint(shortly(settled.Outcome), false), nil
	}
	return fmt.Sprint(shortly(outcome), true), err
}

func TestAnswersStopsAndClaimsAreLinearizable(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	r, shared := newRig(t), &holders{of: map[requestlog.SessionID]*peer{}}
	hosts := []*engine.Engine{r.on(&peer{r.store, shared}), r.on(&peer{r.store, shared})}
	races, operations := testenv.Count(t, "TURNSTATE_RACES", 150), 0
	for race := range races {
		session := requestlog.SessionID(fmt.Sprint(race))
		seg := r.begin(session, "")
		_, err := seg.Ask(r.ctx, mayI("production"), engine.Suspend())
		r.is(err, engine.ErrSuspend)
		result, err := seg.End(r.ctx, negotiation.Suspended, "")
		r.ok(err)

		var (
			clock   atomic.Int64
			mu      sync.Mutex
			history []porcupine.Operation
			wg      sync.WaitGroup
		)
		for i := range 6 {
			c := &racer{Engine: hosts[i%len(hosts)], session: session, request: result.Pending.ID}
			random := rand.New(rand.NewPCG(uint64(race), uint64(i)))
			wg.Go(func() {
				defer c.waiter.Wait()
				for n := 0; n < 4 || c.segment != nil; n++ {
					op := []string{"claim", "claim", "claim", "allow", "deny", "read", "check"}[random.IntN(7)]
					if c.segment != nil {
						op = "stop"
					}
					call := clock.Add(1)
					output, err := c.do(r.ctx, op)
					if err != nil {
						t.Errorf("%s: %v", op, err)
					}
					mu.Lock()
					history = append(history, porcupine.Operation{ClientId: i, Input: op, Call: call, Output: output, Return: clock.Add(1)})
					mu.Unlock()
				}
			})
		}
		wg.Wait()
		if operations += len(history); !porcupine.CheckOperations(sequential, history) {
			t.Fatalf("no order explains %v", history)
		}
	}
	r.restart()
	r.ok(r.Close())
	t.Logf("counted: %d races, %d operations", races, operations)
}
