package toolruntime_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

func TestAskingAtOnceSurvivesASuspension(t *testing.T) {
	for decision, want := range map[negotiation.Decision]string{
		negotiation.AllowOnce: "completed 2 user:go deploy deploy () ()",
		negotiation.Deny:      "permission_handoff 1 user:go deploy deploy (denied) ()",
	} {
		h := newHost(t)
		h.config.AskAtOnce, h.config.Client = true, engine.Suspend()
		h.same("suspended 0", h.run(h.begin("go"), reply(deployTo("prod"), deployTo(""))), h.deploys.Load())
		h.restart()
		h.same("suspended 0", h.run(h.resume()), h.deploys.Load())
		h.restart()
		pending, err := h.Pending(h.ctx)
		h.same("1 <nil>", len(pending), err)
		_, err = h.Answer(h.ctx, pending[0].ID, negotiation.Answer{Decision: decision})
		h.ok(err)
		h.restart()
		h.same(want, h.run(h.resume()), h.deploys.Load(), h.seen())
	}
}

func TestACrashWhileAskingAtOnceDeniesNothing(t *testing.T) {
	h := newHost(t)
	crashing := h.Engine
	h.config.AskAtOnce = true
	h.config.Client = engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		return negotiation.Answer{Decision: negotiation.Allow}, crashing.Close()
	})
	_, err := h.begin("go").Run(h.ctx, h.model(reply(deployTo("prod"))))
	h.same("true 0", err != nil, h.deploys.Load())

	h.Engine = nil
	h.restart()
	h.answers(negotiation.AllowOnce)
	status := h.run(h.resume(), reply(deployTo("prod")))
	h.same("completed 1 1 user:go deploy (closed) deploy ()", status, h.asked.Load(), h.deploys.Load(), h.seen())
}

func TestConcurrentCallsQueueTheirRequests(t *testing.T) {
	const calls = 8
	for decision, want := range map[negotiation.Decision]string{
		negotiation.Allow: "1 8 map[:8]",
		negotiation.Deny:  "1 0 map[denied:1 negotiation_closed:7]",
		"":                "1 0 map[closed:8]",
	} {
		h := newHost(t)
		h.config.AskAtOnce = true
		h.answers(decision)
		rt := h.begin("go")
		_, err := rt.Step(h.ctx, reply())
		h.ok(err)
		var wg sync.WaitGroup
		results, errs := make([]toolruntime.ToolResult, calls), make([]error, calls)
		for i := range calls {
			wg.Go(func() { results[i], errs[i] = rt.Call(h.ctx, deployTo("prod")) })
		}
		wg.Wait()
		h.ok(errors.Join(errs...))
		codes := map[negotiation.Code]int{}
		for _, r := range results {
			codes[r.Code]++
		}
		h.same(want, h.asked.Load(), h.deploys.Load(), codes)
		h.run(rt)
		h.same("8", strings.Count(h.seen(), "deploy"))
	}
}

func TestADenialWithdrawsTheRequestToolAndThenAllTools(t *testing.T) {
	h := newHost(t)
	h.answers(negotiation.Allow)
	h.run(h.begin("first"), reply(askFor("staging")))
	h.answers(negotiation.Deny)
	h.prompts = nil
	status := h.run(h.begin("go"), reply(askFor("prod")), reply(askFor("staging")),
		reply(askFor("other"), deployTo("staging")), reply(toolruntime.Text("Sorry."), deployTo("staging")))
	h.same("permission_handoff 2 1 4", status, h.asked.Load(), h.deploys.Load(), len(h.prompts))
	for i, want := range []string{"2 false false", "1 true false", "1 true false", "0 true true"} {
		p := h.prompts[i]
		h.same(want, len(p.Tools), strings.Contains(p.System, "Negotiation is closed"), p.Final)
	}
	history := h.prompts[2].Messages
	h.same(`{"ok":true,"result":{"status":"already_allowed"}}`, string(history[len(history)-1].Parts[0].(toolruntime.ToolResult).Content))

	h.run(h.begin("again"))
	h.same("2 true", len(h.prompt().Tools), strings.HasSuffix(h.seen(), "(negotiation_closed) () assistant:Sorry. user:again"))
	for record, err := range h.Watch(h.ctx, "s", 0) {
		h.ok(err)
		if e, _ := lineage.EntryOf(record); strings.Contains(string(e.Data), "The workspace is") {
			t.Fatalf("the system text is stored in record %d", record.Seq)
		} else if string(e.Data) == "again" {
			break
		}
	}
}

func TestInvalidRequestsNeedACorrection(t *testing.T) {
	bad := reply(callOf("request_boundary", `{"network":true}`), callOf("request_boundary", `{"paths":3}`))
	for steps, want := range []string{"completed false", "needs_correction false", "needs_correction false", "needs_correction true"} {
		h := newHost(t)
		h.same(want, h.run(h.begin("go"), []toolruntime.Message{bad, bad, bad}[:steps]...), h.prompt().Final)
	}
}
