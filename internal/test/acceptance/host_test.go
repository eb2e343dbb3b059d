package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

const playVariable, session = "ACCEPTANCE_PLAY", "s"

// TestMain makes the test binary a host when it is given a play.
func TestMain(m *testing.M) {
	if spec := os.Getenv(playVariable); spec != "" {
		var p play
		err := json.Unmarshal([]byte(spec), &p)
		if err == nil {
			err = p.host()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// A play is what the model and the client do in one process.
type play struct {
	Dir      string
	Begin    bool
	Key      requestlog.TurnKey
	Steps    []step // after the last, the model says that it is done
	Answers  []answer
	MaxSteps int
}

// A step is a model's calls. With none, the process is killed instead.
type step []toolruntime.ToolCall

var crash = step{}

// An answer is a decision, or what happens in the place of one.
type answer string

const (
	allow, deny          answer = "allow", "deny"
	die, stop, walkAway  answer = "die", "stop", "walk away"
	keepPending, timeOut answer = "keep pending", "time out"
)

// seen is what a host saw, up to its end or its death.
type seen struct {
	Restored bool
	Offered  [][]string         // at each step
	Codes    []negotiation.Code // of the last result before each step but a turn's first
	Prompts  int
	Status   negotiation.Status // empty if it was killed
	Cause    negotiation.Cause
	Needs    []negotiation.Expansion
}

func (s *seen) tell() error { return json.NewEncoder(os.Stdout).Encode(s) }

func (s *seen) kill() error {
	self, err := os.FindProcess(os.Getpid())
	if err = errors.Join(err, s.tell(), self.Kill()); err == nil {
		select {}
	}
	return err
}

func (p play) host() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	config := engine.Config{Warn: func(error) {}} // some clients fail on purpose
	if slices.Contains(p.Answers, timeOut) {
		config.AskTimeout = 1
	}
	eng, err := engine.Open(ctx, filepath.Join(p.Dir, "log.db"), config)
	if err != nil {
		return err
	}
	defer eng.Close()
	var seg *engine.Segment
	if p.Begin {
		seg, err = eng.Begin(ctx, engine.Turn{Session: session, Key: p.Key, Workspace: filepath.Join(p.Dir, "work"), Input: "Do the task."})
	} else {
		seg, err = eng.Continue(ctx, engine.Continuation{Session: session})
	}
	if err != nil {
		return err
	}
	summary, err := eng.Summary(ctx, session)
	if err != nil {
		return err
	}
	s := &seen{Restored: summary.Denial != nil}
	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: tools.Files(), Client: p.client(s, cancel), MaxSteps: p.MaxSteps})
	if err != nil {
		return err
	}
	result, err := rt.Run(ctx, p.model(s))
	s.Status, s.Cause, s.Needs = result.Status, result.Cause, result.Needs
	return errors.Join(err, s.tell())
}

func (p play) model(s *seen) toolruntime.ModelFunc {
	return func(_ context.Context, prompt toolruntime.Prompt) (m toolruntime.Message, _ error) {
		var offered []string
		for _, t := range prompt.Tools {
			offered = append(offered, t.Name)
		}
		if r, ok := prompt.Messages[len(prompt.Messages)-1].Parts[0].(toolruntime.ToolResult); ok {
			s.Codes = append(s.Codes, r.Code)
		}
		i := len(s.Offered)
		if s.Offered = append(s.Offered, offered); i >= len(p.Steps) {
			return toolruntime.Message{Parts: []toolruntime.Part{toolruntime.Text("Done.")}}, nil
		}
		if len(p.Steps[i]) == 0 {
			return m, s.kill()
		}
		for _, call := range p.Steps[i] {
			m.Parts = append(m.Parts, call)
		}
		return m, nil
	}
}

func (p play) client(s *seen, stopTurn func()) engine.Client {
	if p.Answers == nil {
		return nil
	}
	return engine.ClientFunc(func(ctx context.Context, _ lineage.Request) (none negotiation.Answer, _ error) {
		a := p.Answers[min(s.Prompts, len(p.Answers)-1)]
		switch s.Prompts++; a {
		case die:
			return none, s.kill()
		case walkAway:
			return none, errors.New("the window was closed")
		case keepPending:
			return none, engine.ErrSuspend
		case stop:
			stopTurn()
		case timeOut:
		default:
			return negotiation.Answer{Decision: negotiation.Decision(a), Reason: "the person's reason"}, nil
		}
		<-ctx.Done()
		return none, ctx.Err()
	})
}

// A world is a log, a workspace, and the folders a and b outside it.
type world struct {
	*testing.T
	dir string
}

func newWorld(t *testing.T) world {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	w := world{t, dir}
	w.must(err)
	for _, name := range []string{"work", "a", "b"} {
		w.must(os.Mkdir(filepath.Join(dir, name), 0o700))
		w.must(os.WriteFile(filepath.Join(dir, name, "file"), []byte(name), 0o600))
	}
	return w
}

func (w world) log() string { return filepath.Join(w.dir, "log.db") }

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func want[T any](w world, what string, got, want T) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// try runs a play in a process of its own.
func (w world) try(p play) (s seen, _ error) {
	p.Dir = w.dir
	spec, err := json.Marshal(p)
	w.must(err)
	var stderr bytes.Buffer
	host := exec.CommandContext(w.Context(), os.Args[0])
	host.Env, host.Stderr = append(os.Environ(), playVariable+"="+string(spec), "GORACE=atexit_sleep_ms=0"), &stderr
	out, err := host.Output()
	if json.Unmarshal(out, &s) != nil || stderr.Len() > 0 || (err != nil) != (s.Status == "") {
		return s, fmt.Errorf("the host failed: %w: %s", err, &stderr)
	}
	return s, nil
}

func (w world) run(p play) seen {
	w.Helper()
	s, err := w.try(p)
	w.must(err)
	return s
}

// with opens the log between two hosts, and verifies it afterwards.
func (w world) with(do func(*engine.Engine) error) {
	w.Helper()
	eng, err := engine.Open(w.Context(), w.log(), engine.Config{})
	w.must(err)
	err = do(eng)
	_, verifyErr := eng.Verify(w.Context())
	w.must(errors.Join(err, verifyErr, eng.Close()))
}

func call(tool, args string) step { return step{{ID: "call", Tool: tool, Args: []byte(args)}} }

func ask(folder string) step {
	return call("request_boundary", `{"paths":[{"path":"../`+folder+`","access":"read","scope":"subtree"}],"justification":"The task needs it."}`)
}

func read(folder string) step { return call("read_file", `{"path":"../`+folder+`/file"}`) }

var invalid = call("request_boundary", `{"paths":[],"justification":"Nothing."}`)

// tooled says, for each step, whether the model had tools.
func (s seen) tooled() (had []bool) {
	for _, offered := range s.Offered {
		had = append(had, len(offered) > 0)
	}
	return had
}
