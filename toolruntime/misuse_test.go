package toolruntime_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// sameTurn returns a function that begins one keyed turn, and then retries it.
func sameTurn(t *testing.T) func() *engine.Segment {
	dir := t.TempDir()
	eng, err := engine.Open(t.Context(), filepath.Join(dir, "log"), engine.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = eng.Close() })
	return func() *engine.Segment {
		seg, err := eng.Begin(t.Context(), engine.Turn{Session: "s", Key: "k", Workspace: dir})
		if err != nil {
			t.Fatal(err)
		}
		return seg
	}
}

func TestAHostsMistakeFailsTheSegmentAndFreesTheSession(t *testing.T) {
	if _, err := toolruntime.New(nil, toolruntime.Config{}); err == nil {
		t.Error("a nil segment was accepted")
	}
	giving := func(p toolruntime.Part) toolruntime.ModelFunc {
		return func(context.Context, toolruntime.Prompt) (toolruntime.Message, error) {
			return toolruntime.Message{Parts: []toolruntime.Part{toolruntime.Text("Here."), p}}, nil
		}
	}
	begin := sameTurn(t)
	for want, c := range map[string]struct {
		config toolruntime.Config
		model  toolruntime.Model
	}{
		"index 0 is nil":             {config: toolruntime.Config{Tools: []toolruntime.Tool{nil}}},
		"negative":                   {config: toolruntime.Config{MaxSteps: -1}},
		"needs a model":              {},
		"it panicked":                {model: toolruntime.ModelFunc(nil)},
		"is a <nil>":                 {model: giving(nil)},
		"is a *toolruntime.ToolCall": {model: giving(&toolruntime.ToolCall{Tool: "x"})},
	} {
		seg := begin()
		rt, err := toolruntime.New(seg, c.config)
		if err == nil {
			_, err = rt.Run(t.Context(), c.model)
		}
		if res, _ := seg.Result(); err == nil || !strings.Contains(err.Error(), want) || res.Status != negotiation.Failed {
			t.Fatalf("got %q and %v, want a failure that says %q", res.Status, err, want)
		}
	}
}

func TestAnOwnLoopGetsTheResultOfAFinishedTurn(t *testing.T) {
	begin := sameTurn(t)
	for try := range 2 {
		rt, err := toolruntime.New(begin(), toolruntime.Config{})
		if err != nil {
			t.Fatal(err)
		}
		var res toolruntime.Result
		if _, err = rt.Next(t.Context()); err != nil {
			res, err = rt.End(t.Context(), err)
		} else {
			res, err = rt.Finish(t.Context(), toolruntime.Message{Parts: []toolruntime.Part{toolruntime.Text("Done.")}})
		}
		if err != nil || res.Status != negotiation.Completed || res.Text != "Done." {
			t.Fatalf("try %d gave %+v, %v", try, res, err)
		}
	}
}
