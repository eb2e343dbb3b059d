package toolruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/turnstate/turnstate/engine"
)

// Run drives the model until the segment ends, and says how it ended. The end
// of ctx stops the turn. There is an error only if the model or the host failed.
//
// If the turn was already over, Run runs nothing and returns its recorded result.
func (rt *Runtime) Run(ctx context.Context, model Model) (Result, error) {
	if r, ended := rt.segment.Result(); ended {
		return rt.conclude(r)
	}
	if model == nil {
		return rt.End(ctx, errors.New("a turn needs a model, and got nil"))
	}
	detached := context.WithoutCancel(ctx)
	ctx, release := stoppedBy(detached, ctx)
	defer release()
	result, err := rt.loop(ctx, model)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, errPaused):
		err = nil
	case ctx.Err() != nil:
		err = engine.ErrStopped
	case errors.Is(err, context.Canceled): // it came from the model, so End must not take it for a stop
		err = errors.New(err.Error())
	}
	return rt.End(detached, err)
}

// Pause asks [Runtime.Run] to end the segment before the next step, where it
// is safe to continue. A pending request is closed, as it is by a stop.
func (rt *Runtime) Pause() { rt.pause() }

var errPaused = errors.New("paused")

// loop takes steps until the turn finishes, or until an error that [Runtime.Run]
// turns into the segment's end.
func (rt *Runtime) loop(ctx context.Context, model Model) (Result, error) {
	steps, shortenings := 0, 0
	for {
		prompt, err := rt.Next(ctx)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return Result{}, err
		}
		if rt.pausing.Err() != nil || steps >= cmp.Or(rt.config.MaxSteps, defaultSteps) {
			return Result{}, errPaused
		}
		reply, err := rt.generate(ctx, model, prompt)
		if errors.Is(err, ErrContextFull) {
			if err := rt.makeRoom(ctx, err, shortenings); err != nil {
				return Result{}, err
			}
			shortenings++
			continue
		} else if err != nil {
			return Result{}, err
		}
		steps, shortenings = steps+1, 0
		if prompt.Final || len(reply.Calls()) == 0 {
			if result, err := rt.Finish(ctx, reply); !errors.Is(err, engine.ErrSteered) {
				return result, err
			}
		} else if _, err := rt.Step(ctx, reply); err != nil {
			return Result{}, err
		}
	}
}

// generate asks the model again after an empty reply, unless the step is final.
// A pause cancels the request, after a grace period.
func (rt *Runtime) generate(ctx context.Context, model Model, p Prompt) (Message, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(rt.pausing, func() { time.AfterFunc(pauseGrace, func() { cancel(errPaused) }) })()
	for range maxEmpty {
		reply, err := guard("it", func() (Message, error) { return model.Generate(ctx, p) })
		if err == nil {
			err = reply.checkParts()
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return Message{}, context.Cause(ctx)
		case err != nil:
			return Message{}, fmt.Errorf("the model failed: %w", err)
		case p.Final || len(reply.Calls()) > 0 || strings.TrimSpace(reply.Text()) != "":
			return reply, nil
		}
	}
	return Message{}, fmt.Errorf("the model failed: it gave %d empty replies in a row", maxEmpty)
}
