package engine

import (
	"context"
	"errors"
	"strings"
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

// unrecorded is an answer that the log failed to take.
type unrecorded struct{ error }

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
// The client writes its own answer, so that a "no" that comes late still counts.
func (g *Segment) await(ctx context.Context, r *lineage.Request, client Client) (*lineage.Request, error) {
	if timeout := g.session.engine.config.AskTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(g.leaving, func() { stop(context.Cause(g.leaving)) })()
	done := make(chan struct{})
	go func() {
		cause := errDismissed
		defer close(done)
		defer func() {
			_ = recover() // a client that panics has failed, like one that errs
			stop(cause)
		}()
		cause = g.consult(ctx, *r, client)
	}()
	err := g.watch(ctx, r.ID)
	stop(nil)
	select {
	case <-done:
	case <-time.After(clientGrace):
	}
	if err != nil {
		return nil, err
	}

	defer g.lock()()
	cause := context.Cause(ctx)
	if g.session.state.Request(r.ID) == nil || g.session.state.Request(r.ID).Outcome.Class == "" {
		if failure, failed := errors.AsType[unrecorded](cause); failed {
			return nil, failure.error
		}
		if errors.Is(cause, ErrSuspend) {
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

// consult asks the client, records its answer, and returns why the wait is over.
func (g *Segment) consult(ctx context.Context, r lineage.Request, client Client) error {
	if client == nil {
		return errUnattended
	}
	answer, err := client.Ask(ctx, r)
	if errors.Is(err, ErrSuspend) {
		return ErrSuspend
	}
	if answer.Decision == negotiation.Deny { // a "no" is not lost to a flaw in its wording
		answer.Reason, answer.By = clip(answer.Reason, maxReason), clip(answer.By, maxName)
	}
	if err != nil || answer.Validate() != nil {
		return errDismissed
	}
	s := g.session.engine.acquire(r.Session)
	defer s.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.answer(context.WithoutCancel(ctx), r.ID, answer)
	if _, lost := errors.AsType[*Settled](err); err != nil && !lost {
		return unrecorded{err}
	}
	return nil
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
