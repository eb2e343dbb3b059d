package enginetest

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

// A Runtime runs the calls of one segment, which the harness begins and ends.
// It gives a refused call its refusal's code as the result, and returns any
// other error of the engine's, [engine.ErrSuspend] too. The context that it is
// given must reach the client, which may end it.
type Runtime interface {
	// Next comes at least once before each step, and says whether the model is
	// offered the tool that asks. The first time, it runs the calls that
	// [engine.Segment.Resume] returns.
	Next(ctx context.Context) (mayAsk bool, err error)
	// Step records a model's response, and runs its calls in order.
	Step(ctx context.Context, calls []engine.Intent) error
}

// A Host is what the harness gives a [Runtime] in the place of a person and tools.
type Host struct {
	// Client answers requests. It is nil if nobody attends the segment.
	Client engine.Client
	// Bind says what a call does, whichever segment made it.
	Bind func(engine.Intent) Work
}

// Work is what one call does.
type Work struct {
	// Question, if set, is for [engine.Call.Ask], and the call does nothing else.
	Question *negotiation.Question
	// Need and Effect are for [engine.Call.Start].
	Need   negotiation.Expansion
	Effect requestlog.Effect
	// Run is the tool. It calls invoke to take a hidden call to its result, and
	// fails only if that does.
	Run func(permit engine.Permit, invoke func(engine.Intent) error) error
	// NeedsApproval is for [engine.Call.AskApproval]. Random histories have such
	// calls only on package toolruntime, but any transcript may.
	NeedsApproval bool
}

const askTool = "request_boundary"

var effects = map[string]requestlog.Effect{
	"look": requestlog.ReadOnly, "do": requestlog.HasEffects, "pay": requestlog.HasEffects, "script": requestlog.Delegates,
}

type toolRuntime struct{ *toolruntime.Runtime }

func newToolRuntime(seg *engine.Segment, host Host) (Runtime, error) {
	config := toolruntime.Config{Client: host.Client}
	for name, effect := range effects {
		bind := func(args json.RawMessage) Work { return host.Bind(engine.Intent{Tool: name, Args: args}) }
		config.Tools = append(config.Tools, toolruntime.Func[json.RawMessage, bool]{
			Name: name, Effect: effect, NeedsApproval: name == "pay", Schema: json.RawMessage(`{"type":"object"}`),
			Needs: func(_ string, args json.RawMessage) (negotiation.Expansion, error) { return bind(args).Need, nil },
			Run: func(ctx context.Context, call *toolruntime.Call, args json.RawMessage) (bool, error) {
				return true, bind(args).Run(call.Permit, func(hidden engine.Intent) error {
					_, err := call.Invoke(ctx, hidden.Tool, hidden.Args)
					return err
				})
			},
		})
	}
	rt, err := toolruntime.New(seg, config)
	return toolRuntime{rt}, err
}

func (rt toolRuntime) Next(ctx context.Context) (bool, error) {
	p, err := rt.Runtime.Next(ctx)
	return slices.ContainsFunc(p.Tools, func(s toolruntime.Spec) bool { return s.Name == askTool }), err
}

func (rt toolRuntime) Step(ctx context.Context, calls []engine.Intent) error {
	reply := toolruntime.Message{Role: toolruntime.RoleAssistant}
	for _, c := range calls {
		reply.Parts = append(reply.Parts, toolruntime.ToolCall{ID: c.Ref, Tool: c.Tool, Args: c.Args})
	}
	_, err := rt.Runtime.Step(ctx, reply)
	return err
}
