package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

// cyclesInTurn is how many cycles a session runs before it begins a new turn,
// since each approval makes the turn's boundary, and so its records, longer.
const cyclesInTurn = 16

var approve = engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
	return negotiation.Answer{Decision: negotiation.AllowTurn, By: "ada"}, nil
})

func question(n int) negotiation.Question {
	action := negotiation.Action{Name: "deploy", Resource: fmt.Sprint("r", n)}
	return negotiation.Question{Expansion: negotiation.Expansion{Actions: []negotiation.Action{action}}, Justification: "The release needs it."}
}

// cyclesOf begins a turn. Its task is the turn's requests and their answers.
func (b *bench) cyclesOf(eng *engine.Engine, session requestlog.SessionID) (task, error) {
	seg, err := eng.Begin(b.ctx, engine.Turn{Session: session, Workspace: b.dir, Input: "Ship it."})
	return task{
		work: func() error {
			for n := range cyclesInTurn {
				if outcome, err := seg.Ask(b.ctx, question(n), approve); err != nil || outcome.Class != negotiation.Approved {
					return fmt.Errorf("a cycle ended as %q: %w", outcome, err)
				}
			}
			return nil
		},
		after: func() error {
			_, err := seg.Finish(b.ctx, []byte("Done."))
			return err
		},
	}, err
}

// cycles runs one whole turn of them.
func (b *bench) cycles(eng *engine.Engine, session requestlog.SessionID) error {
	t, err := b.cyclesOf(eng, session)
	if err == nil {
		err = t.work()
	}
	if err != nil {
		return err
	}
	return t.after()
}

type toolArgs struct {
	Path string `json:"path"`
}

// idle returns a tool that costs nothing itself.
func idle(name string, effect requestlog.Effect) toolruntime.Tool {
	result := strings.Repeat("result ", 30)
	return toolruntime.Func[toolArgs, string]{
		Name: name, Effect: effect,
		Run: func(context.Context, *toolruntime.Call, toolArgs) (string, error) { return result, nil },
	}
}

var (
	turnTools = []toolruntime.Tool{idle("look", requestlog.ReadOnly), idle("change", requestlog.HasEffects)}
	look      = toolruntime.ToolCall{ID: "call", Tool: "look", Args: []byte(`{"path":"src/main.go"}`)}
	change    = toolruntime.ToolCall{ID: "call", Tool: "change", Args: look.Args}
	request   = toolruntime.ToolCall{ID: "call", Tool: "request_boundary", Args: []byte(`{"network":true,"justification":"To download."}`)}
	turnSteps = []toolruntime.Part{look, look, look, look, look, request, change, change, change, change, change, toolruntime.Text("Done.")}
)

// turn runs one whole turn on the real tool runtime.
func (b *bench) turn(eng *engine.Engine, session requestlog.SessionID) error {
	seg, err := eng.Begin(b.ctx, engine.Turn{Session: session, Key: "message", Workspace: b.dir, Input: "Fix the failing test."})
	if err != nil {
		return err
	}
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: turnTools, Client: approve})
	if err != nil {
		return err
	}
	step := 0
	result, err := rt.Run(b.ctx, toolruntime.ModelFunc(func(context.Context, toolruntime.Prompt) (toolruntime.Message, error) {
		step++
		return toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: turnSteps[step-1 : step]}, nil
	}))
	if err == nil && (result.Status != negotiation.Completed || result.FailedCalls > 0) {
		return fmt.Errorf("a turn ended as %s, with %d failed calls", result.Status, result.FailedCalls)
	}
	return err
}
