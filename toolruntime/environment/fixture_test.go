package environment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

var (
	admin = Identity{Tenant: "acme", User: "root", Admin: true}
	alice = Identity{Tenant: "acme", User: "alice"}
	bob   = Identity{Tenant: "acme", User: "bob"}
	// rival is an administrator of another tenant, with a name that acme has too.
	rival = Identity{Tenant: "rival", User: "alice", Admin: true}
)

var box = sync.OnceValues(func() (*sandbox.Sandbox, error) { return sandbox.New(sandbox.Auto) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A site is a real log, engine, sandbox and local provider. Its settings and its
// provider pass through spies, which a test can make misbehave.
type site struct {
	*testing.T
	top, url string
	engine   *engine.Engine
	store    requestlog.Store
	host     *Host
	settings *spySettings
	provider *spyProvider
	// configure edits the host at each start.
	configure func(*Host)
	client    engine.Client
	extra     []toolruntime.Tool
	warnings  []string
}

// everywhere runs a test on a file and on Postgres.
func everywhere(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(newSite(t, "")) })
	t.Run("postgres", func(t *testing.T) { test(newSite(t, testpg.URL(t))) })
}

func newSite(t *testing.T, url string) *site {
	if _, err := box(); err != nil {
		testenv.Skip(t, err.Error())
	}
	s := &site{T: t, top: must(filepath.EvalSymlinks(t.TempDir())), url: url, configure: func(*Host) {}}
	s.open()
	t.Cleanup(func() {
		_, err := s.engine.Verify(context.WithoutCancel(t.Context()))
		s.check(errors.Join(err, s.engine.Close()))
	})
	return s
}

func (s *site) open() {
	if s.url == "" {
		s.store = must(requestlog.OpenBolt(s.path("log"), requestlog.OpenCreate))
		s.settings = &spySettings{Settings: must(File(s.path("log")))}
	} else {
		store := must(postgres.Open(s.Context(), s.url, postgres.Config{}))
		s.store, s.settings = store, &spySettings{Settings: store}
	}
	s.provider = &spyProvider{Provider: Local(s.settings.Settings, s.path("environments"))}
	s.host = &Host{Settings: s.settings, Provider: s.provider}
	s.configure(s.host)
	s.engine = must(engine.New(s.Context(), s.store, engine.Config{Admit: s.host.Admit}))
}

// restart leaves a running segment as a crash would.
func (s *site) restart() {
	s.check(s.engine.Close())
	s.open()
}

// plain makes this a host with workspaces, and no environments.
func (s *site) plain(more ...func(*Host)) {
	s.configure = func(h *Host) {
		h.Provider = nil
		for _, edit := range more {
			edit(h)
		}
	}
	s.configure(s.host)
}

func (s *site) path(name string) string { return filepath.Join(s.top, name) }

func (s *site) project() string {
	s.check(os.MkdirAll(s.path("project"), 0o700))
	return s.path("project")
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) same(got, want any) {
	s.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		s.Fatalf("got  %s\nwant %s", got, want)
	}
}

func (s *site) holds(got any, want string) {
	s.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		s.Fatalf("got %v, want %q in it", got, want)
	}
}

// create makes an environment whose key is its name and "-key", and whose file
// "name" says which it is.
func (s *site) create(who Identity, name string) ID {
	id := must(s.host.Create(s.Context(), who, name, Secret(name+"-key"))).ID
	s.check(os.WriteFile(filepath.Join(s.workspace(id), "name"), []byte(name), 0o600))
	return id
}

func (s *site) workspace(id ID) string {
	return must(s.provider.Provider.Lookup(s.Context(), id))[0].Workspace
}

func (s *site) grant(id ID, who Identity, access Access) {
	s.Helper()
	s.check(s.host.Grant(s.Context(), admin, id, who.User, access))
}

func (s *site) choice(who Identity) Choice {
	_, choice, err := s.host.Environments(s.Context(), who)
	s.check(err)
	return choice
}

func (s *site) use(who Identity, id ID) {
	must(s.host.Use(s.Context(), who, Choice{id, s.choice(who).Revision}))
}

func (s *site) set(who Identity, layer Layer, secret bool, text string) {
	s.Helper()
	s.check(s.host.SetVariables(s.Context(), who, layer, secret, strings.NewReader(text)))
}

// log returns every stored byte of every session.
func (s *site) log() (all string, records int) {
	for head, err := range s.store.Sessions(s.Context(), requestlog.Idle) {
		s.check(err)
		for f, err := range s.store.Newest(s.Context(), head.Checkpoint.Session, head.Checkpoint.Seq) {
			s.check(err)
			all, records = all+string(f.Bytes()), records+1
		}
	}
	return all, records
}

// refuses checks that a start is parked for this reason, and writes nothing. With
// no place, there is no segment on which a tool could run.
func (s *site) refuses(why string, start func() (*Place, error)) {
	s.Helper()
	_, before := s.log()
	writes := s.settings.writes
	place, err := start()
	if p, ok := errors.AsType[*lineage.Parked](err); place != nil || !ok || p.Reason != lineage.AdmissionRefused {
		s.Fatalf("got the error %v, want a refusal for %q", err, why)
	}
	s.holds(err, why)
	_, after := s.log()
	s.same([]int{after, s.settings.writes}, []int{before, writes})
}

func (s *site) begin(c Caller, t engine.Turn) func() (*Place, error) {
	return func() (*Place, error) { return s.host.Begin(s.Context(), s.engine, c, t) }
}

func (s *site) resume(c Caller, session requestlog.SessionID) func() (*Place, error) {
	return func() (*Place, error) {
		return s.host.Continue(s.Context(), s.engine, c, engine.Continuation{Session: session, Tools: toolruntime.Names(s.tools())})
	}
}

func (s *site) tools() []toolruntime.Tool {
	return append(append(tools.Files(), must(box()).Shell()), s.extra...)
}

// A segment is a running one, on which the test plays the model.
type segment struct {
	*site
	place   *Place
	runtime *toolruntime.Runtime
}

func (s *site) run(start func() (*Place, error)) segment {
	s.Helper()
	place, err := start()
	s.check(err)
	rt := must(toolruntime.New(place.Segment, place.Configure(toolruntime.Config{
		Tools: s.tools(), Client: s.client, Warn: func(message string) { s.warnings = append(s.warnings, message) },
	})))
	s.Cleanup(func() { os.RemoveAll(place.Segment.TempDir()) })
	must(rt.Next(s.Context()))
	return segment{s, place, rt}
}

// turn begins one in the user's own session.
func (s *site) turn(c Caller) segment {
	s.Helper()
	return s.run(s.begin(c, engine.Turn{Session: sessionOf(c.Identity)}))
}

func sessionOf(who Identity) requestlog.SessionID {
	return requestlog.SessionID(who.Tenant + "." + who.User)
}

// call makes a step of one call, and returns its result as the model sees it.
func (g segment) call(tool, args string) string {
	reply := toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: []toolruntime.Part{toolruntime.ToolCall{ID: "c", Tool: tool, Args: []byte(args)}}}
	return string(must(g.runtime.Step(g.Context(), reply))[0].Content)
}

func (g segment) shell(command string) string {
	g.Helper()
	content := g.call("shell", string(must(json.Marshal(map[string]string{"command": command}))))
	var r struct{ Result struct{ Output string } }
	g.holds(content, `"ok":true`)
	g.check(json.Unmarshal([]byte(content), &r))
	return strings.TrimSpace(r.Result.Output)
}

// sees returns these variables as a process gets them, in capitals so that a
// secret is not masked, and with - for one that is unset.
func (g segment) sees(names ...string) string {
	g.Helper()
	return g.shell("echo ${" + strings.Join(names, "--} ${") + "--} | tr a-z A-Z")
}

func (g segment) switchTo(id ID) string { return g.call(switchTool, fmt.Sprintf(`{"id":%q}`, id)) }

func (g segment) offered() (names []string) {
	for _, spec := range must(g.runtime.Next(g.Context())).Tools {
		names = append(names, spec.Name)
	}
	return names
}

func (g segment) pause() { must(g.runtime.End(g.Context(), nil)) }

func (g segment) finish() Result {
	r := must(g.runtime.Finish(g.Context(), toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: []toolruntime.Part{toolruntime.Text("Done.")}}))
	return must(g.place.Conclude(g.Context(), r))
}

func answering(d negotiation.Decision) engine.Client {
	return engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		return negotiation.Answer{Decision: d}, nil
	})
}

type spySettings struct {
	Settings
	writes, swaps int
	readErr       error
	beforeSwap    func() error
}

func (s *spySettings) Setting(ctx context.Context, key string) ([]byte, error) {
	if s.readErr != nil {
		return nil, s.readErr
	}
	return s.Settings.Setting(ctx, key)
}

func (s *spySettings) SwapSetting(ctx context.Context, key string, old, value []byte) (bool, error) {
	if s.swaps++; s.beforeSwap != nil {
		if err := s.beforeSwap(); err != nil {
			return false, err
		}
	}
	swapped, err := s.Settings.SwapSetting(ctx, key, old, value)
	if swapped {
		s.writes++
	}
	return swapped, err
}

type spyProvider struct {
	Provider
	lookups []ID
	alter   func([]Summary) ([]Summary, error)
}

func (p *spyProvider) Lookup(ctx context.Context, id ID) ([]Summary, error) {
	p.lookups = append(p.lookups, id)
	found, err := p.Provider.Lookup(ctx, id)
	if err != nil || p.alter == nil {
		return found, err
	}
	return p.alter(found)
}
