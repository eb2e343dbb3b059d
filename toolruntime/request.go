package toolruntime

import (
	"context"
	"fmt"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

// requestTool is the one tool that every runtime has.
const requestTool = "request_boundary"

const requestDescription = "Ask the user to widen the boundary. Ask for the least that will do, and all of it at once: " +
	"if the user denies a request, nothing more can be asked for in this turn."

type requestArgs struct {
	Paths         []negotiation.Entry  `json:"paths,omitempty" jsonschema:"use the scope exact for one file, and subtree for a folder"`
	Network       bool                 `json:"network,omitempty"`
	Hosts         []negotiation.Host   `json:"hosts,omitempty" jsonschema:"NAME, NAME:PORT or *.NAME; ask for these and not the whole network when you can"`
	Actions       []negotiation.Action `json:"actions,omitempty" jsonschema:"named actions, exactly as a call's error gave them"`
	Justification string               `json:"justification" jsonschema:"why the task needs it, in words for the user"`
}

type requestResult struct {
	Status   string               `json:"status"`
	Decision negotiation.Decision `json:"decision,omitempty"`
	Reason   string               `json:"reason,omitempty"`
}

func (rt *Runtime) request(ctx context.Context, call *engine.Call, raw []byte) (envelope, error) {
	args, err := decodeArgs[requestArgs](rt.requestSchema, raw)
	if err != nil {
		return envelope{}, call.Invalid(ctx, err)
	}
	outcome, err := rt.ask(ctx, call, negotiation.Question{
		Expansion:     negotiation.Expansion{Paths: args.Paths, Network: args.Network, Hosts: args.Hosts, Actions: args.Actions},
		Justification: args.Justification,
	})
	if outcome.Class == "" {
		return succeeded(requestResult{Status: "already_allowed"}), err
	}
	return succeeded(requestResult{string(outcome.Class), outcome.Answer.Decision, outcome.Answer.Reason}), err
}

// askFor asks on behalf of a call that lacks something.
func (rt *Runtime) askFor(ctx context.Context, call *engine.Call, missing negotiation.Expansion) error {
	_, err := rt.ask(ctx, call, negotiation.Question{
		Expansion: missing, Justification: fmt.Sprintf("A call of the tool %s needs this.", call.Tool),
	})
	return err
}

func (rt *Runtime) ask(ctx context.Context, call *engine.Call, q negotiation.Question) (negotiation.Outcome, error) {
	ctx, release := stoppedBy(ctx, rt.pausing)
	defer release()
	return call.Ask(ctx, q, rt.config.Client)
}

// stoppedBy returns a context that, when signal ends, ends as a stop of the turn.
func stoppedBy(ctx, signal context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if signal.Err() != nil {
		cancel(engine.ErrStopped)
	}
	unhook := context.AfterFunc(signal, func() { cancel(engine.ErrStopped) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}
