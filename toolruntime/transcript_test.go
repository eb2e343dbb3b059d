package toolruntime_test

import (
	"context"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

func TestEndingAnUnfinishedTurnLeavesTheHistoryWellFormed(t *testing.T) {
	for _, abandon := range []bool{false, true} {
		h := newHost(t)
		end := func() {
			h.ok(h.Steer(h.ctx, "s", "hurry"))
			if abandon {
				h.ok(h.Abandon(h.ctx, "s", engine.Operator{}))
			}
		}
		h.config.Client = engine.Suspend()
		h.same("suspended", h.run(h.begin("one"), reply(deployTo(""), askFor("prod"), deployTo("prod"))))
		end()

		h.during = func() { h.ok(h.Close()) }
		_, err := h.begin("two").Run(h.ctx, h.model(reply(deployTo(""), deployTo(""))))
		h.same("true", err != nil)
		h.Engine = nil
		h.restart()
		end()

		h.same("completed 2 user:one deploy request_boundary deploy () (not_run) (closed) user:hurry "+
			"user:two deploy deploy (not_run) (outcome_unknown) user:hurry user:three", h.run(h.begin("three")), h.deploys.Load(), h.seen())
	}
}

func TestSteeringReachesTheModel(t *testing.T) {
	h := newHost(t)
	h.during = func() { h.ok(h.Steer(h.ctx, "s", "mid-call")) }
	model := h.model(reply(deployTo("")))
	result, err := h.begin("go").Run(h.ctx, toolruntime.ModelFunc(func(ctx context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
		if len(h.prompts) == 1 {
			h.ok(h.Steer(ctx, "s", "mid-reply"))
		}
		return model.Generate(ctx, p)
	}))
	h.same("completed <nil> user:go deploy () user:mid-call user:mid-reply", result.Status, err, h.seen())
}

func TestAProvidersBytesComeBackInPlace(t *testing.T) {
	h := newHost(t)
	opaque := toolruntime.Opaque{Provider: "p", Data: []byte{0, 0xff, '"'}}
	h.run(h.begin("go"), reply(opaque, deployTo(""), toolruntime.Text("and"), opaque, deployTo("")), reply(opaque, toolruntime.Text("Done.")))
	h.restart()
	h.run(h.begin("more"))
	h.same("user:go p:00ff22 deploy assistant:and p:00ff22 deploy () () p:00ff22 assistant:Done. user:more", h.seen())
}

func TestCompactionKeepsTheDenial(t *testing.T) {
	h := newHost(t)
	h.answers(negotiation.Deny)
	rt := h.begin("go")
	_, err := rt.Step(h.ctx, reply(askFor("prod"), deployTo("")))
	h.ok(err)
	prompt, err := rt.Next(h.ctx)
	h.ok(err)
	if rt.Compact(h.ctx, prompt.Messages[:3]) == nil {
		t.Fatal("a history with an unanswered call was taken")
	}
	summary := toolruntime.Message{Role: toolruntime.RoleUser, Parts: []toolruntime.Part{toolruntime.Text("summary")}}
	h.ok(rt.Compact(h.ctx, append([]toolruntime.Message{summary}, prompt.Messages[1:]...)))
	_, err = rt.Step(h.ctx, reply(deployTo("")))
	h.ok(err)
	prompt, err = rt.Next(h.ctx)
	h.prompts = append(h.prompts, prompt)
	const compacted = "user:summary request_boundary deploy (denied) () deploy ()"
	h.same(compacted+" <nil>", h.seen(), err)

	h.restart()
	status := h.run(h.resume(), reply(askFor("prod")))
	h.same("permission_handoff 1 "+compacted+" request_boundary (negotiation_closed)", status, h.asked.Load(), h.seen())
	h.same("true", strings.Contains(h.prompt().System, "Negotiation is closed"))
}
