package toolruntime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// A host runs the session "s" on a real log. Its tool deploy needs an action
// named for its target, unless that is empty.
type host struct {
	*testing.T
	*engine.Engine
	ctx            context.Context
	dir            string
	config         toolruntime.Config
	during         func() // while deploy runs
	deploys, asked atomic.Int32
	prompts        []toolruntime.Prompt
}

type target struct {
	To string `json:"to,omitempty"`
}

func newHost(t *testing.T) *host {
	h := &host{T: t, ctx: t.Context(), dir: testenv.MemoryTempDir(t), during: func() {}}
	h.config.Tools = []toolruntime.Tool{toolruntime.Func[target, string]{
		Name: "deploy",
		Needs: func(_ string, args target) (need negotiation.Expansion, _ error) {
			if args.To != "" {
				need.Actions = []negotiation.Action{{Name: "deploy", Resource: args.To}}
			}
			return need, nil
		},
		Run: func(context.Context, *toolruntime.Call, target) (string, error) {
			h.deploys.Add(1)
			h.during()
			return "deployed", nil
		},
	}}
	h.restart()
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// restart stands for a crash.
func (h *host) restart() {
	h.Helper()
	if h.Engine != nil {
		h.ok(h.Close())
	}
	var err error
	h.Engine, err = engine.Open(h.ctx, filepath.Join(h.dir, "log"), engine.Config{})
	h.ok(err)
	_, err = h.Verify(h.ctx)
	h.ok(err)
}

func (h *host) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) same(want string, got ...any) {
	h.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		h.Fatalf("got  %s\nwant %s", text, want)
	}
}

func (h *host) on(seg *engine.Segment, err error) *toolruntime.Runtime {
	h.Helper()
	h.ok(err)
	rt, err := toolruntime.New(seg, h.config)
	h.ok(err)
	return rt
}

func (h *host) begin(input string) *toolruntime.Runtime {
	h.Helper()
	return h.on(h.Begin(h.ctx, engine.Turn{Session: "s", Workspace: h.dir, Input: input}))
}

func (h *host) resume() *toolruntime.Runtime {
	h.Helper()
	return h.on(h.Continue(h.ctx, engine.Continuation{Session: "s"}))
}

// answers has the client count each request, and decide it so.
func (h *host) answers(d negotiation.Decision) {
	h.config.Client = engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		h.asked.Add(1)
		return negotiation.Answer{Decision: d}, nil
	})
}

// model gives the replies in turn, and then says "Done.".
func (h *host) model(replies ...toolruntime.Message) toolruntime.Model {
	return toolruntime.ModelFunc(func(_ context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
		h.prompts = append(h.prompts, p)
		next := reply(toolruntime.Text("Done."))
		if len(replies) > 0 {
			next, replies = replies[0], replies[1:]
		}
		return next, nil
	})
}

func (h *host) run(rt *toolruntime.Runtime, replies ...toolruntime.Message) negotiation.Status {
	h.Helper()
	result, err := rt.Run(h.ctx, h.model(replies...))
	h.ok(err)
	return result.Status
}

func (h *host) prompt() toolruntime.Prompt { return h.prompts[len(h.prompts)-1] }

// seen returns the history that the model was last sent, in brief. It requires
// each call to have an id of its own, and its result before any other message.
func (h *host) seen() string {
	h.Helper()
	var words []string
	waiting, used := map[string]bool{}, map[string]bool{}
	for _, m := range h.prompt().Messages {
		if len(m.Parts) == 0 || m.Role != toolruntime.RoleTool && len(waiting) > 0 {
			h.Fatalf("a message is empty or out of place after %v", words)
		}
		for _, part := range m.Parts {
			switch p := part.(type) {
			case toolruntime.Text:
				words = append(words, fmt.Sprintf("%s:%s", m.Role, p))
			case toolruntime.Opaque:
				words = append(words, fmt.Sprintf("%s:%x", p.Provider, p.Data))
			case toolruntime.ToolCall:
				if p.ID == "" || used[p.ID] {
					h.Fatalf("the call id %q is missing or repeats", p.ID)
				}
				waiting[p.ID], used[p.ID], words = true, true, append(words, p.Tool)
			case toolruntime.ToolResult:
				if !waiting[p.ID] || !json.Valid(p.Content) {
					h.Fatalf("the result %s answers no call, or is not JSON", p.Content)
				}
				delete(waiting, p.ID)
				words = append(words, "("+string(p.Code)+")")
			}
		}
	}
	if len(waiting) > 0 {
		h.Fatalf("a call has no result in %v", words)
	}
	return strings.Join(words, " ")
}

func reply(parts ...toolruntime.Part) toolruntime.Message {
	return toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: parts}
}

// callOf gives every call the same id, as some providers do.
func callOf(tool, args string) toolruntime.ToolCall {
	return toolruntime.ToolCall{ID: "call", Tool: tool, Args: []byte(args)}
}

func deployTo(to string) toolruntime.ToolCall { return callOf("deploy", fmt.Sprintf(`{"to":%q}`, to)) }

func askFor(to string) toolruntime.ToolCall {
	return callOf("request_boundary", fmt.Sprintf(`{"actions":[{"name":"deploy","resource":%q}],"justification":"To ship."}`, to))
}
