package toolruntime_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/toolruntime"
)

func TestAPauseWaitsForTheStepsEdge(t *testing.T) {
	h := newHost(t)
	rt := h.begin("go")
	h.during = rt.Pause
	h.same("paused 2 1", h.run(rt, reply(deployTo(""), deployTo(""))), h.deploys.Load(), len(h.prompts))
	h.restart()
	h.same("completed 2 user:go deploy deploy () ()", h.run(h.resume()), h.deploys.Load(), h.seen())
}

func TestAModelThatNeverStopsIsPaused(t *testing.T) {
	h := newHost(t)
	h.same("paused 200", h.run(h.begin("go"), slices.Repeat([]toolruntime.Message{reply(deployTo(""))}, 201)...), h.deploys.Load())
}

func TestAnEmptyReplyFinishesNothing(t *testing.T) {
	h := newHost(t)
	blank := reply(toolruntime.Text(" \n"))
	result, err := h.begin("go").Run(h.ctx, h.model(reply(), blank, reply(toolruntime.Opaque{Data: []byte("hm")})))
	h.same("failed the model failed: it gave 3 empty replies in a row", result.Status, err)
	h.same("completed user:go", h.run(h.resume(), reply(), blank), h.seen())
}

func TestABadCallCostsOnlyItsResult(t *testing.T) {
	h := newHost(t)
	h.config.Tools = append(h.config.Tools, toolruntime.Func[map[string]any, bool]{
		Name: "take", Run: func(context.Context, *toolruntime.Call, map[string]any) (bool, error) { return true, nil },
	})
	nested := func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }
	sized := func(n int) string { return `{"a":"` + strings.Repeat("[", n-len(`{"a":""}`)) + `"}` }
	rt := h.begin("go")
	for i, c := range []struct{ tool, args, want string }{
		{"take", nested(64), `"ok":true`},
		{"take", nested(65), "deeper than the limit of 64"},
		{"take", sized(1 << 10), `"ok":true`},
		{"take", sized(4<<20 + 1), "over the limit of 4194304"},
		{"take", "", `"ok":true`},
		{"take", `{"a":"cut`, "invalid_arguments"},
		{"take", "null", "invalid_arguments"},
		{"deploy", `{"to":7}`, "invalid_arguments"},
		{"", "{}", "unknown_tool"},
		{strings.Repeat("€", 100), "{}", "unknown_tool"},
		{"bad\x00\xff", "\xff", "unknown_tool"},
		{"request_boundary", sized(4<<20 + 1), "invalid_declaration"},
	} {
		results, err := rt.Step(h.ctx, reply(callOf(c.tool, c.args)))
		if h.ok(err); !strings.Contains(string(results[0].Content), c.want) {
			t.Errorf("case %d: got %s, want %s", i, results[0].Content, c.want)
		}
	}
	h.restart()
	result, err := h.resume().Run(h.ctx, h.model())
	h.same("<nil> 9 12", err, result.FailedCalls, strings.Count(h.seen(), "("))
}

func TestALongResultIsCutWithANote(t *testing.T) {
	long := strings.Repeat("é\"\x01", 40_000)
	for name, value := range map[string]any{
		"text":       long,
		"one field":  map[string]any{"exit_code": 7, "output": long},
		"two fields": map[string]any{"a": long, "b": long},
		"a list":     strings.Split(long, "\x01"),
		"an error":   errors.New(long),
	} {
		h := newHost(t)
		h.config.Tools = []toolruntime.Tool{toolruntime.Func[struct{}, any]{
			Name: "give", Run: func(context.Context, *toolruntime.Call, struct{}) (any, error) {
				err, _ := value.(error)
				return value, err
			},
		}}
		results, err := h.begin("go").Step(h.ctx, reply(callOf("give", "")))
		h.ok(err)
		content := results[0].Content
		var got struct{ Note string }
		h.ok(json.Unmarshal(content, &got))
		if size := len(content); size > 256<<10 || size < 128<<10 || !strings.Contains(got.Note, "cut to the limit of 262144") {
			t.Errorf("%s: got %d bytes, with the note %q", name, size, got.Note)
		}
		if name == "one field" && !strings.Contains(string(content), `"exit_code":7`) {
			t.Errorf("the result lost its shape: %.100s", content)
		}
	}
}
