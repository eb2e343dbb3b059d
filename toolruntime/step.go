package toolruntime

import (
	"context"

	"github.com/turnstate/turnstate/internal/input/clip"

	"github.com/turnstate/turnstate/engine"
)

// Next returns the prompt for the model's next step. The first time, it takes
// up the step that an earlier segment left: a pending request is put to the
// client, and the calls that had not started are run.
func (rt *Runtime) Next(ctx context.Context) (Prompt, error) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if !rt.resumed {
		if err := rt.resume(ctx); err != nil {
			return Prompt{}, err
		}
		rt.resumed = true
	}
	history, err := rt.segment.History(ctx)
	if err != nil {
		return Prompt{}, err
	}
	messages, err := rt.transcript.update(history)
	if err != nil {
		return Prompt{}, err
	}
	view, err := rt.segment.View(ctx)
	if err != nil {
		return Prompt{}, err
	}
	p := Prompt{System: rt.system(view), Messages: messages, Final: view.Final}
	if !view.Final {
		p.Tools = rt.specs(view.MayAsk())
	}
	return p, nil
}

func (rt *Runtime) resume(ctx context.Context) error {
	asking, release := stoppedBy(ctx, rt.pausing)
	defer release()
	calls, err := rt.segment.Resume(asking, rt.config.Client)
	if err != nil {
		return err
	}
	_, err = rt.runAll(ctx, calls)
	return err
}

// Step records a model's response as a new step, and runs its calls in order.
// The results, refusals among them, are durable when it returns.
func (rt *Runtime) Step(ctx context.Context, reply Message) ([]ToolResult, error) {
	message, err := encodeReply(reply, true)
	if err != nil {
		return nil, err
	}
	var intents []engine.Intent
	for _, c := range reply.Calls() {
		intents = append(intents, intentOf(c))
	}
	calls, err := rt.segment.Step(message, intents...)
	if err != nil {
		return nil, err
	}
	return rt.runAll(ctx, calls)
}

// Call adds one call to the current step and runs it, for a host that gets its
// calls one by one. Begin each step with [Runtime.Step], whose response may be
// empty. Call is safe for concurrent use.
func (rt *Runtime) Call(ctx context.Context, c ToolCall) (ToolResult, error) {
	call, err := rt.segment.Add(intentOf(c))
	if err != nil {
		return ToolResult{}, err
	}
	return rt.dispatch(ctx, call, call.Args, 0)
}

func (rt *Runtime) runAll(ctx context.Context, calls []*engine.Call) ([]ToolResult, error) {
	results := make([]ToolResult, len(calls))
	for i, call := range calls {
		var err error
		if results[i], err = rt.dispatch(ctx, call, call.Args, 0); err != nil {
			return results[:i], err
		}
	}
	return results, nil
}

// intentOf brings a call within the limits, so that a model's excess costs it
// an error result, and not the turn.
func intentOf(c ToolCall) engine.Intent {
	if len(c.Args) > maxArgs {
		c.Args = []byte(oversize)
	}
	return engine.Intent{Tool: clip.Text(c.Tool, maxName), Ref: clip.Text(c.ID, maxName), Args: c.Args}
}

// Compact puts history in the place of the session's own, between steps. It
// never touches a denial.
func (rt *Runtime) Compact(ctx context.Context, history []Message) error {
	if err := checkPairs(history); err != nil {
		return err
	}
	data, err := encodeHistory(history)
	if err != nil {
		return err
	}
	return rt.segment.ReplaceHistory(ctx, data)
}
