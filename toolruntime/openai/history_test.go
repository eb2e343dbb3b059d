package openai

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/internal/test/provider"
	"github.com/turnstate/turnstate/toolruntime"
)

func says(role toolruntime.Role, parts ...toolruntime.Part) toolruntime.Message {
	return toolruntime.Message{Role: role, Parts: parts}
}

func user(text string) toolruntime.Message { return says(toolruntime.RoleUser, toolruntime.Text(text)) }

// step returns a user's message, a step with one call after these parts, and its result.
func step(id, tool string, parts ...toolruntime.Part) []toolruntime.Message {
	return []toolruntime.Message{
		user("go"),
		says(toolruntime.RoleAssistant, append(parts, toolruntime.ToolCall{ID: id, Tool: tool})...),
		says(toolruntime.RoleTool, toolruntime.ToolResult{ID: id, Content: []byte(`{"ok":true}`)}),
	}
}

func thinks(model, extras string) toolruntime.Opaque {
	return toolruntime.Opaque{Provider: ofMessage + model, Data: []byte(extras)}
}

func TestAnOddHistoryIsAcceptedAtOnce(t *testing.T) {
	pieces := `{"reasoning_details":[{"type":"reasoning.text","text":"a","index":0},{"type":"reasoning.text","text":"b","index":0},` +
		`{"type":"reasoning.text","signature":"` + provider.Sign("ab") + `","index":0}]}`
	for name, history := range map[string][]toolruntime.Message{
		"a made-up name":      step("1", "multi_tool_use.parallel"),
		"a long name":         step("1", "1"+strings.Repeat("é", 70)),
		"no name":             step("1", ""),
		"a long id":           step(strings.Repeat("x", 41), "f"),
		"an id used twice":    append(step("1", "f"), step("1", "f")...),
		"blank text":          step("1", "f", toolruntime.Text("\n")),
		"input after results": append(step("1", "f"), user("stop"), user("")),
		"reasoning in pieces": step("1", "f", thinks("m", pieces)),
		"another's reasoning": step("1", "f", thinks("other", `{"reasoning_details":[{"type":"reasoning.text","signature":"theirs"}]}`)),
	} {
		s := serve(t, hello)
		if _, err := s.model.Generate(t.Context(), toolruntime.Prompt{Messages: history, Final: true}); err != nil || len(s.seen()) != 1 {
			t.Errorf("%s: got %v after %d requests", name, err, len(s.seen()))
		}
	}
}

func TestArgumentsAreSentSoThatAServerCanParseThem(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", maxArgDepth) + strings.Repeat("]", maxArgDepth) + "}"
	const sound = `{"b": "\ud83d\ude00 \\ud800 \u00e9", "a":12345678901234567890}`
	for args, want := range map[string]string{
		"": "{}", "null": "{}", "[1]": "{}", `{"a":1e999}`: "{}", deep: "{}", sound: sound,
		`{"a":"\ud83d \uDE00"}`: `{"a":"\ufffd \ufffd"}`,
	} {
		if got := wellFormed([]byte(args)); got != want {
			t.Errorf("%s is sent as %s, want %s", args, got, want)
		}
	}
}

func TestAServersOwnDemandIsMetOnceItIsStated(t *testing.T) {
	for name, c := range map[string]struct {
		strict   provider.Strict
		model    string
		sent     string
		requests int // for two steps
	}{
		"short ids":        {provider.Strict{ShortIDs: true}, "m", `"reasoning_content":"hm"`, 3},
		"no tool_choice":   {provider.Strict{NoChoice: true}, "m", `"no_tools"`, 3},
		"reasoning back":   {provider.Strict{Reasoning: true}, "other", `"reasoning_content":"hm"`, 3},
		"signatures":       {provider.Strict{Signatures: true}, "other", unsigned, 3},
		"no reasoning now": {provider.Strict{NoExtras: true}, "m", `"id":"call_1"`, 4},
	} {
		s := serve(t, hello)
		s.strict = c.strict
		for range 2 {
			p := toolruntime.Prompt{Messages: step("call_1", "f", thinks(c.model, `{"reasoning_content":"hm"}`))}
			if _, err := s.model.Generate(t.Context(), p); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if seen := s.seen(); len(seen) != c.requests || !strings.Contains(seen[len(seen)-1], c.sent) {
			t.Errorf("%s: the requests were %s", name, seen)
		}
	}
}

func TestACallThatTheServerRejectsInTheLastStepEndsTheTurn(t *testing.T) {
	s := serve(t, respond(http.StatusBadRequest, `{"error":{"message":"Tool choice is none, but model called a tool","code":"tool_use_failed"}}`))
	if reply, err := s.model.Generate(t.Context(), toolruntime.Prompt{Messages: step("1", "f"), Final: true}); err != nil || len(reply.Parts) > 0 {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestBlocksOfReasoningStayApart(t *testing.T) {
	for pieces, want := range map[string]string{
		`{T"index":0,"text":"a"},{T"index":1,"text":"b"}`:                          "",
		`{"data":"x","type":"reasoning.encrypted"},{"type":"reasoning.encrypted"}`: "",
		`{T"signature":"1","text":"a"},{T"text":"b"},{T"signature":"2"}`:           `{T"signature":"1","text":"a"},{T"signature":"2","text":"b"}`,
		`{T"signature":"","text":"a"},{T"signature":"1","text":null},7`:            `{T"signature":"1","text":"a"},7`,
	} {
		parse := func(text string) (list []json.RawMessage) {
			if err := json.Unmarshal([]byte("["+strings.ReplaceAll(text, "T", `"type":"reasoning.text",`)+"]"), &list); err != nil {
				t.Fatal(err)
			}
			return list
		}
		if want == "" {
			want = pieces
		}
		if got := joinDetails(parse(pieces)); canonical(got) != canonical(parse(want)) {
			t.Errorf("%s: got %s", pieces, got)
		}
	}
}

// canonical prints values with their keys in order.
func canonical(values []json.RawMessage) (text string) {
	for _, value := range values {
		var tree any
		text += fmt.Sprintln(json.Unmarshal(value, &tree), tree)
	}
	return text
}

func TestASchemaHasNoListAsAType(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object", "default":{"type":[1]}}`:                               `{"type":"object", "default":{"type":[1]}}`,
		`{"properties":{"default":{"type":["null","integer"],"maximum":1e400}}}`:  `{"properties":{"default":{"maximum":1e400,"type":"integer"}}}`,
		`{"type":["string","null"],"enum":["a",null]}`:                            `{"enum":["a"],"type":"string"}`,
		`{"type":["string","array"],"items":{"anyOf":[{"type":["boolean"]},{}]}}`: `{"anyOf":[{"type":"string"},{"items":{"anyOf":[{"type":"boolean"},{}]},"type":"array"}]}`,
	} {
		if got, err := withoutTypeLists([]byte(schema)); string(got) != want {
			t.Errorf("%s: got %s, %v", schema, got, err)
		}
	}
}
