package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/codemode"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

var (
	program = must(filepath.EvalSymlinks(must(os.Executable())))
	auto    = sync.OnceValues(func() (*sandbox.Sandbox, error) { return sandbox.New(sandbox.Auto) })
)

// doomed names, for a host that is to be killed, the folder that it works in.
const doomed = "TURNSTATE_TEST_DOOMED"

// A host is a real engine, sandbox and pool, with the server "t". Beside its
// workspace lies data/file, outside the boundary.
type host struct {
	*testing.T
	top    string
	engine *engine.Engine
	pool   *Pool

	// For the next segment.
	session  requestlog.SessionID
	config   toolruntime.Config
	decision negotiation.Decision
}

func confining(t *testing.T) *sandbox.Sandbox {
	box, err := auto()
	if err != nil {
		testenv.Skip(t, err.Error())
	}
	return box
}

func setup(t *testing.T, edits ...func(*Config)) *host {
	box := confining(t)
	h := &host{T: t, top: cmp.Or(os.Getenv(doomed), must(filepath.EvalSymlinks(t.TempDir()))), session: "s"}
	h.put("ws/file", "inside")
	h.put("data/file", "outside")
	h.engine = must(engine.Open(t.Context(), h.top+"/log", engine.Config{}))
	config := Config{Engine: h.engine, Sandbox: box, Servers: []Server{{Name: "t", Command: program, Args: []string{"serve", h.top}}}}
	for _, edit := range edits {
		edit(&config)
	}
	h.pool = must(NewPool(config))
	h.config.Tools = []toolruntime.Tool{box.Shell(), codemode.Tool(box)}
	h.config.Warn = func(message string) { t.Log(message) }
	h.config.Client = engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		return negotiation.Answer{Decision: h.decision}, nil
	})
	t.Cleanup(func() {
		h.pool.Close()
		h.equal("processes after Close", h.processes(), 0)
		h.engine.Close()
	})
	return h
}

func quirk(name string) func(*Config) {
	return func(c *Config) { c.Servers[0].Args = append(c.Servers[0].Args, name) }
}

func rules(r map[string]Rule) func(*Config) { return func(c *Config) { c.Servers[0].Rules = r } }

func reading(path string) negotiation.Expansion {
	return negotiation.Expansion{Paths: []negotiation.Entry{{Path: path, Access: negotiation.Read, Scope: negotiation.Subtree}}}
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) put(name, content string) {
	name = filepath.Join(h.top, name)
	h.check(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)))
}

func (h *host) equal(what string, got, want any) {
	h.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (h *host) contains(got any, wants ...string) {
	h.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			h.Errorf("got %.3000q, want %q in it", fmt.Sprint(got), want)
		}
	}
}

// await waits for what is bound to happen.
func (h *host) await(what string, done func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("it never happened that " + what)
		}
	}
}

// processes counts the host's servers, as the kernel sees them.
func (h *host) processes() (n int) {
	for _, name := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(name); bytes.Contains(line, []byte("\x00serve\x00"+h.top+"\x00")) {
			n++
		}
	}
	return n
}

func (h *host) awaitEnd() {
	h.Helper()
	h.await("the server ended", func() bool { return h.processes() == 0 })
}

// awaitWaiting fails with the call's result, if done gives that first.
func (h *host) awaitWaiting(done <-chan string) {
	h.Helper()
	h.await("the call began", func() bool {
		if len(done) > 0 {
			h.Fatal("the call ended early: " + <-done)
		}
		return os.Remove(h.top+"/ws/waiting") == nil
	})
}

func (h *host) change(c engine.Change) { h.check(h.engine.ChangeBoundary(h.Context(), h.session, c)) }

func (h *host) claim() *engine.Segment {
	return must(h.engine.Begin(h.Context(), engine.Turn{
		Session: h.session, Workspace: h.top + "/ws", Input: "go", Change: engine.Change{Allow: reading(filepath.Dir(program))},
	}))
}

// A turn is a segment that has begun a step.
type turn struct {
	*host
	*toolruntime.Runtime
	offered []toolruntime.Spec
}

func (h *host) begin() turn {
	h.Helper()
	seg := h.claim()
	config, err := h.pool.Mount(h.Context(), seg, h.config)
	h.check(err)
	return h.run(seg, config)
}

func (h *host) run(seg *engine.Segment, config toolruntime.Config) turn {
	rt := must(toolruntime.New(seg, config))
	offered := must(rt.Next(h.Context())).Tools
	must(rt.Step(h.Context(), toolruntime.Message{Role: toolruntime.RoleAssistant}))
	return turn{h, rt, offered}
}

func (t turn) finish() {
	must(t.Finish(t.Context(), toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: []toolruntime.Part{toolruntime.Text("Done.")}}))
}

func (t turn) offers(name string) bool { return strings.Contains(fmt.Sprint(t.offered), "{"+name+" ") }

// send returns a call's whole result.
func (t turn) send(ctx context.Context, tool string, args any) string {
	return string(must(t.Call(ctx, toolruntime.ToolCall{ID: "c", Tool: tool, Args: must(json.Marshal(args))})).Content)
}

// call returns the text that a tool of "t" gave, or else the whole result.
func (t turn) call(tool, arg string) string {
	content := t.send(t.Context(), "t__"+tool, map[string]string{"arg": arg})
	var e struct{ Result result }
	if json.Unmarshal([]byte(content), &e) == nil && len(e.Result.Content) == 1 {
		return *e.Result.Content[0].Text
	}
	return content
}

// waiting returns once a call is running, which the file ws/go ends.
func (t turn) waiting() <-chan string {
	done := make(chan string, 1)
	go func() { done <- t.call("wait", "go") }()
	t.awaitWaiting(done)
	return done
}

func (t turn) ask(x negotiation.Expansion, d negotiation.Decision) {
	t.Helper()
	t.decision = d
	t.contains(t.send(t.Context(), "request_boundary", map[string]any{"paths": x.Paths, "actions": x.Actions, "justification": "To test."}), `"ok":true`)
}

func variables(pairs ...string) toolruntime.Variables {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return toolruntime.Variables{}.With("shared", values, map[string]string{"TOKEN": "hunter2"})
}
