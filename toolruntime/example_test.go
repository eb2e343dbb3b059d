package toolruntime_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

// The whole loop: give tools, a model and a client, and get a result.
func Example() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)
	model := plays("request_boundary", `{"network":true,"justification":"To download the data."}`)

	askUser := engine.ClientFunc(func(_ context.Context, r lineage.Request) (negotiation.Answer, error) {
		fmt.Println("asked for:", r.Question.Expansion)
		return negotiation.Answer{Decision: negotiation.Deny, By: "ada"}, nil
	})
	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{}) // closes whatever a crash left open
	check(err)
	defer eng.Close()
	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", Key: "msg-1", Workspace: dir, Input: "Plot the data."})
	check(err)
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: tools.Files(), Client: askUser})
	check(err)
	res, err := rt.Run(ctx, model)
	check(err)
	fmt.Println(res.Status, res.Cause, res.Needs)

	// Output:
	// asked for: network
	// permission_handoff denied [network]
}

// Your loop, our tools: your SDK makes the calls, and the runtime runs them.
func Example_ownLoop() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)
	sdk := plays("write_file", `{"path":"notes.txt","content":"hello"}`)

	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	check(err)
	defer eng.Close()
	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", Workspace: dir, Input: "Take a note."})
	check(err)
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: tools.Files()})
	check(err)
	for {
		prompt, err := rt.Next(ctx) // the history, the system text, and the tools to offer
		check(err)
		reply, err := sdk.Generate(ctx, prompt)
		check(err)
		if prompt.Final || len(reply.Calls()) == 0 {
			res, err := rt.Finish(ctx, reply)
			check(err)
			fmt.Println(res.Status)
			return
		}
		results, err := rt.Step(ctx, reply)
		check(err)
		fmt.Println("succeeded:", results[0].Code == "")
	}

	// Output:
	// succeeded: true
	// completed
}

// A custom tool is a typed function. This one is gated by a named action.
func ExampleFunc() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)

	type deployArgs struct {
		Target string `json:"target" jsonschema:"the cluster to deploy to"`
	}
	deploy := toolruntime.Func[deployArgs, string]{
		Name: "deploy", Description: "Deploy the current build.",
		Needs: func(_ string, args deployArgs) (negotiation.Expansion, error) {
			return negotiation.Expansion{Actions: []negotiation.Action{{Name: "deploy", Resource: args.Target}}}, nil
		},
		Run: func(_ context.Context, _ *toolruntime.Call, args deployArgs) (string, error) {
			fmt.Println("deploying to", args.Target)
			return "deployed", nil
		},
	}
	askUser := engine.ClientFunc(func(_ context.Context, r lineage.Request) (negotiation.Answer, error) {
		fmt.Println("asked for:", r.Question.Expansion)
		return negotiation.Answer{Decision: negotiation.AllowOnce, By: "ada"}, nil
	})

	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	check(err)
	defer eng.Close()
	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", Workspace: dir, Input: "Ship it."})
	check(err)
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: []toolruntime.Tool{deploy}, Client: askUser, AskAtOnce: true})
	check(err)
	res, err := rt.Run(ctx, plays("deploy", `{"target":"production"}`))
	check(err)
	fmt.Println(res.Status)

	// Output:
	// asked for: action "deploy" on "production"
	// deploying to production
	// completed
}

// With NeedsApproval, a person sees each call's arguments before it runs.
func ExampleFunc_needsApproval() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)

	type refundArgs struct {
		Amount int `json:"amount"`
	}
	refund := toolruntime.Func[refundArgs, string]{
		Name: "refund", Description: "Refund the order.", NeedsApproval: true,
		Run: func(context.Context, *toolruntime.Call, refundArgs) (string, error) { return "paid", nil },
	}
	askUser := engine.ClientFunc(func(_ context.Context, r lineage.Request) (negotiation.Answer, error) {
		fmt.Println(r.Tool, string(r.Args), r.Choices)
		return negotiation.Answer{Decision: negotiation.DenyCall, Reason: "Refund 50, not 100."}, nil
	})

	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	check(err)
	defer eng.Close()
	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", NoWorkspace: true, Input: "Refund me."})
	check(err)
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: []toolruntime.Tool{refund}, Client: askUser})
	check(err)
	res, err := rt.Run(ctx, plays("refund", `{"amount":100}`))
	check(err)
	fmt.Println(res.Status)

	// Output:
	// refund {"amount":100} [allow_once deny_call deny deny_session]
	// permission_handoff
}

// plays stands for a model, such as one from package openai. It makes one call,
// and then says that it is done.
func plays(tool, args string) toolruntime.Model {
	return toolruntime.ModelFunc(func(_ context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
		var part toolruntime.Part = toolruntime.Text("Done.")
		if len(p.Messages) == 1 {
			part = toolruntime.ToolCall{ID: "call_1", Tool: tool, Args: []byte(args)}
		}
		return toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: []toolruntime.Part{part}}, nil
	})
}

func tempDir() string {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	return dir
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
