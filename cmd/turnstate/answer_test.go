package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/store/remote"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A leavingLog's host goes as soon as it is asked about a request.
type leavingLog struct {
	*requestlog.Bolt
	leave chan<- struct{}
}

func (l leavingLog) Lookup(ctx context.Context, _ requestlog.Key) (requestlog.Frame, error) {
	if err := l.Close(); err != nil {
		return requestlog.Frame{}, err
	}
	close(l.leave)
	<-ctx.Done()
	return requestlog.Frame{}, ctx.Err()
}

func TestAnAnswerOutlivesTheHostThatItWasSentTo(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "log")
	file, err := requestlog.OpenBolt(path, requestlog.OpenCreate)
	must(err)
	eng, err := engine.New(ctx, file, engine.Config{})
	must(err)
	seg, err := eng.Begin(ctx, engine.Turn{Session: "s", Workspace: t.TempDir(), Input: "go"})
	must(err)
	_, cause := seg.Ask(ctx, negotiation.Question{Expansion: negotiation.Expansion{Network: true}, Justification: "To download."}, engine.Suspend())
	result, err := seg.End(ctx, negotiation.Suspended, "")
	if must(err); result.Pending == nil {
		t.Fatalf("no request is pending: %v", cause)
	}

	leave := make(chan struct{})
	server, err := remote.Serve(leavingLog{file, leave}, requestlog.Codec{}, negotiation.Policy{})
	must(err)
	go func() {
		select {
		case <-leave:
		case <-ctx.Done():
		}
		server.Close()
	}()
	out, err := exec.Command("turnstate", "answer", "--log", path, string(result.Pending.ID), "deny", "--by", "ada").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "denied by ada") {
		t.Fatalf("got %v: %s", err, out)
	}
}

func TestAConflictFromTheSizeLimitNamesTheLimit(t *testing.T) {
	d := newDesk(t)
	// Fill the boundary with ever smaller grants, until the next request cannot fit.
	n := 0
	for _, batch := range []struct{ count, size int }{{32, 4000}, {4, 4000}, {1, 4000}, {1, 400}} {
		for full := false; !full; {
			args := []string{"boundary"}
			for range batch.count {
				n++
				args = append(args, fmt.Sprintf("--allow-action=a%d=%s", n, strings.Repeat("x", batch.size)))
			}
			full = d.command(args...).Run() != nil
		}
	}
	steps := fmt.Sprintf(`{"calls":[{"tool":"request_boundary","args":{"actions":[{"name":"b","resource":%q}],"justification":"Why."}}]}`, strings.Repeat("x", 1000))
	if err := os.WriteFile(filepath.Join(d.dir, "more"), []byte(steps), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := d.command("run", "--session", "s", "--script", "more", "--ask", "suspend", "--json", "go").Output()
	found := regexp.MustCompile(`"request":"([^"]+)"`).FindSubmatch(out)
	if codeOf(err) != "5" || found == nil {
		t.Fatalf("run: %v\n%.2000s", err, out)
	}
	for _, step := range []struct {
		args []string
		code string
	}{{[]string{"answer", string(found[1]), "allow"}, "1"}, {[]string{"replay"}, "0"}} {
		out, err := d.command(step.args...).CombinedOutput()
		if text := string(out); codeOf(err) != step.code || !strings.Contains(text, "limit of 1048576") || strings.Contains(text, "the host") {
			t.Errorf("%v: %v\n%s", step.args, err, out[max(0, len(out)-1000):])
		}
	}
}
