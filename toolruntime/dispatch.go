package toolruntime

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/internal/sys/paths"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// dispatch is the one path of every call, direct or hidden, to its recorded
// result. Its error is the host's, and leaves the call without one.
func (rt *Runtime) dispatch(ctx context.Context, call *engine.Call, args []byte, depth int) (ToolResult, error) {
	e, err := rt.execute(ctx, call, args, depth)
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		e, err = rt.refused(refusal), nil
	}
	if err != nil {
		return ToolResult{}, err
	}
	e = rt.mask().envelope(e)
	if depth > 0 {
		r := e.result("")
		return r, call.Finish(ctx, r.Code, nil)
	}
	r := e.shown(call.Ref)
	return r, call.Finish(ctx, r.Code, r.Content)
}

func (rt *Runtime) execute(ctx context.Context, call *engine.Call, args []byte, depth int) (envelope, error) {
	t := rt.find(call.Tool)
	switch {
	case call.Tool == requestTool && !rt.config.NoRequests:
		return rt.request(ctx, call, args)
	case t == nil:
		return failed(negotiation.CodeUnknownTool, "There is no such tool. Use one of those offered."), nil
	case ctx.Err() != nil:
		return failed(negotiation.CodeNotRun, "The call was cancelled before it ran. Make it again if you still need it."), nil //nolint:nilerr // it is the call's result
	case depth > maxCallDepth:
		return failed(negotiation.CodeNotRun, "Calls are nested deeper than the limit of %d.", maxCallDepth), nil
	}
	bound, err := guard("the tool", func() (binding, error) { return t.bind(rt.segment.Workspace(), args) })
	if bad, ok := errors.AsType[badDeclaration](err); ok {
		return envelope{}, call.Invalid(ctx, bad.error)
	}
	if err != nil {
		return failed(negotiation.CodeInvalidArguments, "The call did not run: %v. Correct it and call again.", err), nil
	}
	if dir := rt.segment.TempDir(); dir != "" {
		// Before every call, since a cleaner of temporary files may have removed it.
		if err := paths.MakePrivate(dir); err != nil {
			return envelope{}, err
		}
	}
	permit, err := rt.start(ctx, call, t, bound.need, depth)
	if err != nil {
		return envelope{}, err
	}
	return rt.run(ctx, t, bound, &Call{ID: call.ID, Permit: permit, runtime: rt, call: call, depth: depth})
}

// start gets a call its permit. A hidden call is never asked for, since the
// question would show its arguments.
func (rt *Runtime) start(ctx context.Context, call *engine.Call, t *tool, need negotiation.Expansion, depth int) (engine.Permit, error) {
	if rt.config.AskAtOnce && depth == 0 {
		// Any other verdict, or failure, is for Start to meet and report.
		if verdict, missing, err := rt.segment.Check(ctx, need); err == nil && verdict == negotiation.Askable {
			if err := rt.askFor(ctx, call, missing); err != nil {
				return engine.Permit{}, err
			}
		}
	}
	asking, release := stoppedBy(ctx, rt.pausing)
	defer release()
	if err := call.AskApproval(asking, need, t.needsApproval, rt.config.Client); err != nil {
		return engine.Permit{}, err
	}
	return call.Start(context.WithoutCancel(ctx), need, t.effect)
}

func (rt *Runtime) run(ctx context.Context, t *tool, bound binding, call *Call) (envelope, error) {
	call.ctx, call.cancel = context.WithCancelCause(ctx)
	e, err := guard("the tool", func() (envelope, error) { return bound.run(call.ctx, call) })
	if fatal := call.close(); fatal != nil {
		return envelope{}, fatal
	}
	_, panicked := errors.AsType[panicError](err)
	switch {
	case err == nil:
		return e, nil
	case errors.Is(err, ErrOutcomeUnknown), t.effect == requestlog.HasEffects && (panicked || ctx.Err() != nil):
		return failed(negotiation.CodeOutcomeUnknown, "The call was cut off: %v. Check whether it took effect before you repeat it.", err), nil //nolint:nilerr // likewise
	}
	return failed(negotiation.CodeFailed, "%v", err), nil
}

type panicError struct{ error }

// guard keeps a panic in the host's code from leaving the session busy for ever.
func guard[T any](who string, f func() (T, error)) (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicError{fmt.Errorf("%s panicked: %v", who, p)}
		}
	}()
	return f()
}
