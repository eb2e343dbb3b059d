package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// An agent is a real engine and runtime, with its log and key in the workspace.
// Its client grants every request for one call.
type agent struct {
	*fixture
	engine  *engine.Engine
	runtime *toolruntime.Runtime
}

func (f *fixture) agent(change engine.Change, tools ...toolruntime.Tool) agent {
	f.Helper()
	f.put("state/key", strings.Repeat("canary", 8))
	f.must(os.Chmod(f.path("state/key"), 0o600))
	eng, err := engine.Open(f.Context(), f.path("state/log"), engine.Config{KeyFile: f.path("state/key"), Rounds: 100})
	f.must(err)
	f.Cleanup(func() { eng.Close() })
	segment, err := eng.Begin(f.Context(), engine.Turn{Session: "s", Workspace: cmp.Or(f.spelt, f.ws), Input: "work", Change: change})
	f.must(err)
	f.Cleanup(func() { os.RemoveAll(segment.TempDir()) })
	rt, err := toolruntime.New(segment, toolruntime.Config{Tools: append(tools, f.box.Shell()),
		Client: engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
			return negotiation.Answer{Decision: negotiation.AllowOnce}, nil
		})})
	f.must(err)
	return agent{f, eng, rt}
}

func (a agent) call(ctx context.Context, tool string, args any) toolruntime.ToolResult {
	a.Helper()
	raw, err := json.Marshal(args)
	a.must(err)
	results, err := a.runtime.Step(ctx, toolruntime.Message{Role: toolruntime.RoleAssistant,
		Parts: []toolruntime.Part{toolruntime.ToolCall{ID: "c", Tool: tool, Args: raw}}})
	a.must(err)
	return results[0]
}

func (a agent) shell(args shellArgs) shellResult {
	a.Helper()
	r := a.call(a.Context(), "shell", args)
	var content struct{ Result shellResult }
	if err := json.Unmarshal(r.Content, &content); err != nil || r.Code != "" {
		a.Fatalf("%s: %s", args.Command, r.Content)
	}
	return content.Result
}

func TestShellUnderTheDefaultBoundary(t *testing.T) {
	t.Setenv("HOST_SECRET", "canary")
	t.Setenv("PATH", "/usr/bin:/bin")
	a := setup(t, Auto).agent(engine.Change{})
	r := a.call(t.Context(), "shell", shellArgs{Command: "echo a >f; cat f; echo b >&2; echo c >$TMPDIR/t; echo $HOST_SECRET"})
	if want := `{"ok":true,"result":{"exit_code":0,"output":"a\nb\n\n"}}`; string(r.Content) != want {
		t.Errorf("got %s, want %s", r.Content, want)
	}
	for _, script := range []string{"cat state/log", "cat state/key", "ls state/log.d/", "mkdir -p state/log.d/x", "mv state old",
		"cat /etc/shadow", "cat ../outside/secret", "echo x >/etc/new"} {
		if r := a.shell(shellArgs{Command: script}); r.ExitCode == 0 || !strings.Contains(r.Hint, "request_boundary") {
			t.Errorf("%s: %+v", script, r)
		}
	}
	if r := a.shell(shellArgs{Command: "echo wrong; exit 3"}); r.ExitCode != 3 || r.Hint != "" {
		t.Errorf("%+v", r)
	}
	a.contains(a.shell(shellArgs{Command: "ls -A"}).Output, "f\nstate\n")
	a.lists("f state")
}

func TestShellFollowsTheLiveBoundary(t *testing.T) {
	a := setup(t, Auto).agent(engine.Change{})
	need := negotiation.Expansion{Paths: []negotiation.Entry{exact("../outside/secret", read)}}
	cat := shellArgs{Command: "cat ../outside/secret", Needs: need}
	a.contains(string(a.call(t.Context(), "shell", cat).Code), "boundary_required")
	request := map[string]any{"paths": need.Paths, "justification": "to read it"}
	a.contains(string(a.call(t.Context(), "shell", map[string]any{"command": "true", "needs": request}).Code), "boundary_required")
	a.call(t.Context(), "request_boundary", request)
	a.contains(a.shell(shellArgs{Command: cat.Command}).Output, "No such file")
	a.contains(a.shell(cat).Output, "canary")
	a.contains(a.shell(shellArgs{Command: cat.Command}).Output, "No such file")

	a.must(a.engine.ChangeBoundary(t.Context(), "s", engine.Change{Allow: need}))
	a.contains(a.shell(shellArgs{Command: cat.Command}).Output, "canary")
	a.must(a.engine.ChangeBoundary(t.Context(), "s", engine.Change{Revoke: need}))
	a.contains(a.shell(shellArgs{Command: cat.Command}).Output, "No such file")

	need.Paths = []negotiation.Entry{exact("../outside/new", write)}
	a.must(a.engine.ChangeBoundary(t.Context(), "s", engine.Change{Allow: need}))
	a.contains(fmt.Sprint(a.shell(shellArgs{Command: "true", Needs: need}).Notes), "outside/new is not granted")
}

func TestShellLimits(t *testing.T) {
	a := setup(t, Auto).agent(engine.Change{})
	if r := a.shell(shellArgs{Command: strays + "; sleep 600", Timeout: 0.05}); !r.TimedOut || r.ExitCode != killed {
		t.Errorf("%+v", r)
	}
	out := a.shell(shellArgs{Command: "echo first; yes | head -c 20000000; echo last"}).Output
	if !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "last\n") || !strings.Contains(out, fmt.Sprint(20000011-2*keptOutput, " bytes were cut")) {
		t.Errorf("the output is %d bytes: %.20q", len(out), out)
	}
	for _, args := range []shellArgs{{Command: " "}, {Command: "true", Timeout: -1}, {Command: "true", Timeout: 1e30}, {Command: strings.Repeat("a", maxCommand+1)}} {
		a.contains(string(a.call(t.Context(), "shell", args).Code), "invalid_arguments")
	}
	a.contains(a.shell(shellArgs{Command: "echo fits #" + strings.Repeat("a", maxCommand-11)}).Output, "fits")
}

func TestCancelledShellHasAnUnknownOutcome(t *testing.T) {
	a := setup(t, Auto).agent(engine.Change{})
	a.shell(shellArgs{Command: "mkfifo began"})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = os.ReadFile(a.path("began"))
	}()
	a.contains(string(a.call(ctx, "shell", shellArgs{Command: "echo >began; sleep 600"}).Code), "outcome_unknown")
}

func TestOutputIsBoundedAsItStreams(t *testing.T) {
	var out output
	for range 1000 {
		_, _ = out.Write(make([]byte, 30_000))
	}
	if held := cap(out.head) + cap(out.tail); held > 6*keptOutput {
		t.Errorf("it holds %d bytes", held)
	}
}

func TestNetworkHint(t *testing.T) {
	const out = "curl: (6) Could not resolve host: a.test"
	var b negotiation.Boundary
	f := fixture{TB: t}
	hint := func(b negotiation.Boundary, code int, out string) string {
		return (&launch{boundary: b}).hint(code, out)
	}
	f.contains(hint(b, 6, out), `no network. If the command needs it, ask with request_boundary for the hosts ["a.test"]`)
	f.contains(hint(b, 7, "curl: (7) Failed to connect to 127.0.0.1 port 8000 after 0 ms"), `["127.0.0.1:8000"]`)
	f.contains(hint(b.Forbid(negotiation.Expansion{Network: true}), 6, out), "cannot be asked for")
	if got := hint(b.Grant(negotiation.Expansion{Network: true}, negotiation.Allow), 6, out) + hint(negotiation.Boundary{Mode: negotiation.Bypass}, 6, out); got != "" {
		t.Errorf("got the hint %q, with the network open", got)
	}
}
