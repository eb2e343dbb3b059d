package engine

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Client is the person who answers, or their UI.
type Client interface {
	// Ask shows a request and returns the answer. It should return when ctx
	// ends, which it also does once the request is answered elsewhere. An
	// error, a panic or no decision dismisses the request, and denies nothing.
	// [ErrSuspend] leaves it pending.
	Ask(ctx context.Context, r lineage.Request) (negotiation.Answer, error)
}

// ClientFunc makes a [Client] of a function.
type ClientFunc func(context.Context, lineage.Request) (negotiation.Answer, error)

// Ask calls f.
func (f ClientFunc) Ask(ctx context.Context, r lineage.Request) (negotiation.Answer, error) {
	return f(ctx, r)
}

// Elsewhere returns a client that only waits, for a host whose answers come
// through [Engine.Answer].
func Elsewhere() Client {
	return ClientFunc(func(ctx context.Context, _ lineage.Request) (negotiation.Answer, error) {
		<-ctx.Done()
		return negotiation.Answer{}, ctx.Err()
	})
}

// Suspend returns a client that leaves each request pending, for a host that
// cannot wait.
func Suspend() Client {
	return ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		return negotiation.Answer{}, ErrSuspend
	})
}

var (
	errDismissed  = errors.New("the client gave no answer")
	errUnattended = errors.New("there is no client")
)

func closureOf(ctx context.Context) negotiation.Closure {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errDismissed):
		return negotiation.Dismissed
	case errors.Is(cause, errUnattended):
		return negotiation.Unattended
	case errors.Is(cause, ErrStopped):
		return negotiation.TurnStopped
	case errors.Is(cause, context.DeadlineExceeded):
		return negotiation.TimedOut
	}
	return negotiation.Aborted
}

// await puts a pending request to the client, and returns it with its outcome.
func (g *Segment) await(ctx context.Context, r *lineage.Request, client Client) (*lineage.Request, error) {
	defer g.session.engine.acquire(g.session.id).release() // the segment may end before the answer is written
	if timeout := g.session.engine.config.AskTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(g.leaving, func() { stop(context.Cause(g.leaving)) })()
	replies, claimed := make(chan negotiation.Answer, 1), new(atomic.Bool) // by the client's reply, or by our leaving
	go func() {
		defer stop(errDismissed) // even if the client ends its goroutine
		answer, cause := consult(ctx, *copyRequest(r), client)
		if !claimed.Swap(true) {
			replies <- answer
			stop(cause)
		} else if cause == nil { // a "no" that comes late still counts, and nobody is left to tell of a failure
			_, _ = g.session.engine.Answer(context.WithoutCancel(ctx), r.ID, answer)
		}
	}()
	err := g.watch(ctx, r.ID)
	stop(nil)
	answer := collect(replies, claimed)

	defer g.lock()()
	if answer.Decision != "" {
		err = g.session.answer(context.WithoutCancel(ctx), r.ID, answer)
		if _, lost := errors.AsType[*Settled](err); lost {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if now := g.session.state.Request(r.ID); now == nil || now.Outcome.Class == "" {
		if errors.Is(context.Cause(ctx), ErrSuspend) {
			g.suspending = true
			return nil, ErrSuspend
		}
		err = g.commit(context.WithoutCancel(ctx), func(c *commit) error {
			if p := c.Pending(); p != nil && p.ID == r.ID {
				c.closePending(closureOf(ctx))
			}
			return nil
		})
	}
	if err == nil && g.result != nil {
		err = ErrEnded
	}
	return g.session.state.Request(r.ID), err
}

// collect waits a little for the reply of a client that has been told to stop.
func collect(replies chan negotiation.Answer, claimed *atomic.Bool) negotiation.Answer {
	if claimed.Load() {
		return <-replies
	}
	select {
	case answer := <-replies:
		return answer
	case <-time.After(clientGrace):
	}
	if claimed.Swap(true) {
		return <-replies
	}
	return negotiation.Answer{}
}

// consult returns the client's valid answer, or else why there is none.
func consult(ctx context.Context, r lineage.Request, client Client) (answer negotiation.Answer, err error) {
	if client == nil {
		return answer, errUnattended
	}
	defer func() {
		if recover() != nil { // a client that panics has failed, like one that errs
			answer, err = negotiation.Answer{}, errDismissed
		}
	}()
	answer, err = client.Ask(ctx, r)
	if errors.Is(err, ErrSuspend) {
		return negotiation.Answer{}, ErrSuspend
	}
	if answer.Decision == negotiation.Deny { // a "no" is not lost to a flaw in its wording
		answer.Reason, answer.By = clip(answer.Reason, maxReason), clip(answer.By, maxName)
	}
	if err != nil || answer.Validate() != nil {
		return negotiation.Answer{}, errDismissed
	}
	return answer, nil
}

func clip(text string, limit int) string {
	text = strings.ReplaceAll(text[:min(len(text), limit)], "\x00", "")
	return strings.ToValidUTF8(text, "")
}

// watch returns once the request is no longer pending, or ctx ends.
func (g *Segment) watch(ctx context.Context, id requestlog.RequestID) error {
	s := g.session
	for synced := true; ; synced = false {
		var err error
		unlock := g.lock()
		pending := func() bool { return s.state.Pending() != nil && s.state.Pending().ID == id }
		if !synced && pending() {
			err = g.sync(ctx)
		}
		waiting, head := pending(), s.state.Head()
		unlock()
		if err == nil && waiting {
			err = s.engine.store.Wait(ctx, s.id, head.Seq)
		}
		if ctx.Err() != nil || !waiting {
			return nil //nolint:nilerr // the caller reads why ctx ended
		}
		if err != nil {
			return err
		}
	}
}

// awaitInherited puts a request that an earlier segment left pending.
func (g *Segment) awaitInherited(ctx context.Context, client Client) error {
	unlock := g.lock()
	r, err := g.session.state.Pending(), g.halted()
	unlock()
	if err != nil || r == nil || r.Seq > g.first {
		return err
	}
	g.queue <- struct{}{}
	defer func() { <-g.queue }()
	_, err = g.await(ctx, r, client)
	return err
}
