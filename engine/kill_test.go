package engine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

const (
	victimLog      = "TURNSTATE_TEST_VICTIM_LOG"
	victimSessions = 8
	killsPerLog    = 10
)

// beVictim runs turns in many sessions until it is killed. It prints, one write
// a line, what the person and the tools do and what the engine acknowledges.
func beVictim(t *testing.T, path string) {
	fmt.Println("opening -")
	e, err := engine.Open(t.Context(), path, engine.Config{Observe: func(r requestlog.Record) { fmt.Println("stored", r.Checkpoint()) }})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for i := range victimSessions {
		wg.Go(func() {
			var err error
			for err == nil {
				session := requestlog.SessionID(fmt.Sprint("s", i))
				if i%4 == 0 {
					err = victimGatedTurn(t.Context(), e, session)
				} else {
					err = victimTurn(t.Context(), e, session, filepath.Dir(path))
				}
			}
			panic(err)
		})
	}
	wg.Wait()
}

func victimTurn(ctx context.Context, e *engine.Engine, session requestlog.SessionID, workspace string) error {
	seg, err := e.Continue(ctx, engine.Continuation{Session: session, AcceptInDoubt: &engine.Operator{}})
	if err == nil {
		if _, over := seg.Result(); over {
			err = requestlog.ErrNotFound
		}
	}
	if errors.Is(err, requestlog.ErrNotFound) {
		seg, err = e.Begin(ctx, engine.Turn{Session: session, Workspace: workspace})
	}
	if err != nil {
		return err
	}
	sum, err := e.Summary(ctx, session)
	if err != nil {
		return err
	}
	person := engine.ClientFunc(func(_ context.Context, r lineage.Request) (negotiation.Answer, error) {
		d := []negotiation.Decision{negotiation.AllowOnce, negotiation.AllowOnce, negotiation.Deny, ""}[rand.IntN(4)]
		fmt.Println("prompt", sum.Turn.ID)
		fmt.Println("said", string(d)+r.Question.Expansion.Actions[0].Resource)
		return negotiation.Answer{Decision: d}, nil
	})
	calls, err := seg.Resume(ctx, person)
	for steps := 0; err == nil && steps < 6; steps++ {
		for _, call := range calls {
			if err := victimCall(ctx, call, person, sum.Turn.ID); err != nil {
				return err
			}
		}
		calls, err = seg.Step(nil, engine.Intent{Tool: "ask"}, engine.Intent{Tool: "do"})
	}
	if err == nil || errors.Is(err, engine.ErrFinal) {
		_, err = seg.Finish(ctx, nil)
	}
	return err
}

// victimCall has an effect, for which an "ask" first asks by its own id.
func victimCall(ctx context.Context, call *engine.Call, person engine.Client, turn requestlog.TurnID) (err error) {
	var need negotiation.Expansion
	if call.Tool == "ask" {
		need = deploying(string(call.ID))
		_, err = call.Ask(ctx, mayI(string(call.ID)), person)
	}
	if err == nil {
		_, err = call.Start(ctx, need, requestlog.HasEffects)
	}
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		if refusal.Code == negotiation.CodeDenied {
			fmt.Println("denied", turn)
		}
		return call.Finish(ctx, refusal.Code, nil)
	}
	if err != nil {
		return err
	}
	fmt.Println(call.Tool, call.ID)
	return call.Finish(ctx, "", nil)
}

// victimGatedTurn does the session's latest message again, as an agent that was
// restarted would, and then begins the next.
func victimGatedTurn(ctx context.Context, e *engine.Engine, session requestlog.SessionID) error {
	sum, err := e.Summary(ctx, session)
	if err != nil && !errors.Is(err, requestlog.ErrNotFound) {
		return err
	}
	for order := 0; err == nil && order < 4; order++ {
		args := fmt.Appendf(nil, `{"order":%d}`, order)
		err = victimGatedCall(ctx, e, engine.Proposal{Session: session, Turn: sum.Turn.Began.Key, Tool: "refund", Args: args}, sum.Turn.ID)
		if err != nil {
			return err
		}
	}
	_, err = e.BeginGated(ctx, engine.GatedTurn{Session: session, Key: requestlog.TurnKey(fmt.Sprint("m", sum.Head.Seq))})
	return err
}

// victimGatedCall takes a call on from wherever the last victim left it. Its
// attempt is always the same, so that it can finish what a dead worker started.
func victimGatedCall(ctx context.Context, e *engine.Engine, p engine.Proposal, turn requestlog.TurnID) error {
	call, err := e.AskCall(ctx, p)
	if err == nil && call.State == negotiation.CallPending {
		d := []negotiation.Decision{negotiation.AllowOnce, negotiation.AllowOnce, negotiation.DenyCall, negotiation.Deny}[rand.IntN(4)]
		fmt.Println("prompt", turn)
		fmt.Println("prompt", call.ID)
		fmt.Println("said", string(d)+string(call.ID))
		if _, err = e.Answer(ctx, call.Request, negotiation.Answer{Decision: d}); err != nil {
			return err
		}
		if d.Refuses() {
			fmt.Println("denied", call.ID)
		}
		if d == negotiation.Deny {
			fmt.Println("denied", turn)
		}
		call, err = e.AskCall(ctx, p)
	}
	status := negotiation.CallUnknown
	if err == nil && call.State == negotiation.CallAllowed {
		if call, err = e.StartCall(ctx, call.ID, "worker", 0); err == nil {
			fmt.Println("ask", call.ID)
			status = negotiation.CallSucceeded
		}
	}
	if err == nil && call.State == negotiation.CallRunning {
		_, err = e.FinishCall(ctx, call.ID, "worker", status, nil)
	}
	return err
}

// A coroner holds all that a log's victims printed.
type coroner struct {
	heard  map[string]bool
	stored map[requestlog.SessionID]requestlog.Checkpoint
	counts map[string]int
}

func (c *coroner) hear(line string) error {
	what, which, _ := strings.Cut(line, " ")
	switch c.counts[what]++; {
	case what == "stored":
		var at requestlog.Checkpoint
		err := at.UnmarshalText([]byte(which))
		c.stored[at.Session] = at
		return err
	case (what == "do" || what == "ask") && c.heard[line]:
		return fmt.Errorf("the effect of call %s was repeated", which)
	case what == "ask" && !c.heard["said allow_once"+which]:
		return fmt.Errorf("call %s ran with no approval", which)
	case what == "prompt" && c.heard["denied "+which]:
		return fmt.Errorf("%s prompted after its denial", which)
	}
	c.heard[line] = true
	return nil
}

// examine only reads, which leaves recovery for the next victim to be killed in.
func (c *coroner) examine(ctx context.Context, path string) error {
	e, err := engine.Open(ctx, path, engine.Config{ReadOnly: true})
	if errors.Is(err, os.ErrNotExist) && len(c.stored) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	defer e.Close()
	if _, err := e.Verify(ctx, slices.Collect(maps.Values(c.stored))...); err != nil {
		return err
	}
	for sum, err := range e.Sessions(ctx, requestlog.Idle) {
		b, boundaryErr := e.Boundary(ctx, sum.Session)
		switch {
		case err != nil || boundaryErr != nil:
			return errors.Join(err, boundaryErr)
		case sum.Denial == nil && c.heard["denied "+string(sum.Turn.ID)]:
			return fmt.Errorf("the denial of turn %s was lost", sum.Turn.ID)
		case sum.Denial != nil && !c.heard["said deny"+string(sum.Request.Call)]:
			return fmt.Errorf("turn %s has a denial that nobody gave", sum.Turn.ID)
		case len(b.Allow.Actions)+len(b.Turn.Actions) > 0:
			return fmt.Errorf("a grant for one call became %v", b)
		case sum.Denial != nil:
			c.counts["restored"]++
		}
		for _, once := range b.Once {
			if call := once.Actions[0].Resource; !c.heard["said allow_once"+call] || c.heard["ask "+call] {
				return fmt.Errorf("the grant for call %s was never given, or is spent", call)
			}
		}
	}
	return nil
}

func TestKill(t *testing.T) {
	if path := os.Getenv(victimLog); path != "" {
		beVictim(t, path)
	}
	kills, random, counts := testenv.Count(t, "TURNSTATE_KILLS", 30), rand.New(rand.NewPCG(1, 0)), map[string]int{}
	var path string
	var c coroner
	for i := range kills {
		if i%killsPerLog == 0 {
			path, c = filepath.Join(t.TempDir(), "log"), coroner{map[string]bool{}, map[requestlog.SessionID]requestlog.Checkpoint{}, counts}
		}
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKill$")
		cmd.Env, cmd.Stderr = append(os.Environ(), victimLog+"="+path), os.Stderr
		out, err := cmd.StdoutPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		left := 1 + random.IntN(400)*min(random.IntN(5), 1) // a fifth die while they open the log
		for lines := bufio.NewScanner(out); lines.Scan(); {
			err = errors.Join(err, c.hear(lines.Text()))
			if left--; left == 0 {
				time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
				err = errors.Join(err, cmd.Process.Kill())
			}
		}
		if end := cmd.Wait(); left > 0 {
			t.Fatalf("victim %d ended by itself: %v", i, end)
		}
		if err = errors.Join(err, c.examine(t.Context(), path)); err != nil {
			t.Fatalf("after kill %d: %v", i, err)
		}
	}
	t.Logf("counted: %d kills, %d records acknowledged, %d denials restored, %d effects",
		kills, counts["stored"], counts["restored"], counts["do"]+counts["ask"])
}
