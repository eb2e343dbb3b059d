package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// Your runtime: the engine checks needs, keeps requests and records calls.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	fatal(err)
	defer os.RemoveAll(dir)
	need := negotiation.Expansion{Network: true}
	askUser := engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		fmt.Println("the user is asked")
		return negotiation.Answer{Decision: negotiation.Deny, By: "ada"}, nil
	})

	// step records one model response, with a call that needs the network.
	step := func(seg *engine.Segment) {
		calls, err := seg.Step([]byte("the response, in your own format"), engine.Intent{Tool: "download"})
		fatal(err)
		call := calls[0]
		_, err = call.Ask(ctx, negotiation.Question{Expansion: need, Justification: "To download the data."}, askUser)
		if err == nil {
			_, err = call.Start(ctx, need, requestlog.HasEffects)
		}
		if refusal, refused := errors.AsType[*engine.Refusal](err); refused {
			fmt.Println(refusal.Code)
			fatal(call.Finish(ctx, refusal.Code, []byte(refusal.Message)))
			return
		}
		fatal(err)
		fatal(call.Finish(ctx, "", []byte("what the tool gave"))) // once it has run
	}

	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	fatal(err)
	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", Workspace: dir, Input: "Plot the data."})
	fatal(err)
	step(seg)
	fatal(eng.Close()) // in mid-turn, as a crash would

	eng, err = engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	fatal(err)
	defer eng.Close()
	unfinished, err := eng.Unfinished(ctx)
	fatal(err)
	for _, turn := range unfinished {
		if !turn.Ready() {
			continue
		}
		seg, err := eng.Continue(ctx, engine.Continuation{Session: turn.Session})
		fatal(err)
		left, err := seg.Resume(ctx, askUser)
		fatal(err)
		fmt.Println(turn.Turn.Status, "with", len(left), "calls left to run")
		step(seg)
		res, err := seg.Finish(ctx, []byte("I may not download it."))
		fatal(err)
		fmt.Println(res.Status)
	}

	// Output:
	// the user is asked
	// denied
	// interrupted with 0 calls left to run
	// negotiation_closed
	// permission_handoff
}

// An answer can come from anywhere, such as an HTTP handler. It wakes the waiter.
func ExampleEngine_Answer() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	fatal(err)
	defer os.RemoveAll(dir)
	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{})
	fatal(err)
	defer eng.Close()

	answered := make(chan error, 1)
	go func() {
		for r, err := range eng.Watch(ctx, "chat-7", 0) {
			fatal(err)
			if asked, ok := r.Body.(*requestlog.Requested); ok {
				_, err := eng.Answer(ctx, asked.Request, negotiation.Answer{Decision: negotiation.AllowTurn, By: "ada"})
				answered <- err
				return
			}
		}
	}()

	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat-7", Workspace: dir, Input: "Plot the data."})
	fatal(err)
	question := negotiation.Question{Expansion: negotiation.Expansion{Network: true}, Justification: "To download the data."}
	outcome, err := seg.Ask(ctx, question, engine.Elsewhere())
	fatal(errors.Join(err, <-answered))
	fmt.Println(outcome)

	// Output: approved (allow_turn) by ada
}

func fatal(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
