package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/toolruntime"
)

// A chunk is one event of a stream, or a whole response.
type chunk struct {
	Error   json.RawMessage `json:"error"`
	Object  any             `json:"object"` // "error" if the chunk is itself the report
	Type    any             `json:"type"`   // the same
	Choices []struct {
		Delta   *delta          `json:"delta"`
		Message *delta          `json:"message"`
		Finish  string          `json:"finish_reason"`
		Error   json.RawMessage `json:"error"`
	} `json:"choices"`
}

type delta struct {
	Content words       `json:"content"`
	Refusal string      `json:"refusal"`
	Calls   []callDelta `json:"tool_calls"`
	extras
}

// words are a string, or a list of parts of which those with text count.
type words string

func (w *words) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(w))
	}
	var parts []struct{ Text words }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(string(p.Text))
	}
	*w = words(text.String())
	return err
}

// A reply gathers a response from its chunks.
type reply struct {
	begun                       bool
	text                        strings.Builder
	reasoningContent, reasoning thought
	extras                      extras
	calls                       []*call
	finish                      string
}

// A thought tells empty reasoning, which some servers want back, from none.
type thought struct {
	given bool
	text  strings.Builder
}

func (t *thought) add(piece *string) {
	if piece != nil {
		t.given = true
		t.text.WriteString(*piece)
	}
}

func (t *thought) whole() *string {
	if !t.given {
		return nil
	}
	return new(t.text.String())
}

func (r *reply) add(data []byte) error {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) { // only errors come in a list
		return failure(data)
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return &transient{fmt.Errorf("the response is not a chat completion: %w", err)}
	}
	if present(c.Error) {
		return failure(c.Error)
	}
	if c.Object == "error" || c.Type == "error" {
		return failure(data)
	}
	if len(c.Choices) == 0 { // usage, or a filter's report
		return nil
	}
	choice := c.Choices[0]
	if present(choice.Error) {
		return failure(choice.Error)
	}
	r.begun = true
	if r.whole() { // a later "stop" does not undo a cut
		r.finish = cmp.Or(choice.Finish, r.finish)
	}
	d := cmp.Or(choice.Delta, choice.Message, &delta{})
	r.text.WriteString(string(d.Content) + d.Refusal)
	r.reasoningContent.add(d.ReasoningContent)
	r.reasoning.add(d.Reasoning)
	r.extras.ReasoningDetails = append(r.extras.ReasoningDetails, d.ReasoningDetails...)
	if present(d.ExtraContent) {
		r.extras.ExtraContent = d.ExtraContent
	}
	for _, piece := range d.Calls {
		c := continued(r.calls, piece)
		if c == nil || choice.Delta == nil {
			if len(r.calls) == maxCalls {
				return fmt.Errorf("the response is over the limit of %d calls", maxCalls)
			}
			c = &call{index: piece.Index}
			r.calls = append(r.calls, c)
		}
		c.add(piece)
	}
	return nil
}

// finished lists what servers give as the reason for a reply that is whole. Some
// give none. Any other reason is taken for a failure.
var finished = []string{
	"", "stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed", "normal",
	"tool_calls", "tool_call", "tool_use", "function_call",
}

func (r *reply) whole() bool { return slices.Contains(finished, strings.ToLower(r.finish)) }

var errLength = errors.New("the reply was cut off at its length limit, as the model ran out of tokens; " +
	"raise max_tokens or the server's context, or ask for a shorter answer")

// cutOff returns an error unless the reply is whole.
func (r *reply) cutOff() error {
	switch reason := strings.ToLower(r.finish); {
	case r.whole():
		return nil
	case reason == "length", reason == "max_tokens":
		return errLength
	case contextFull.MatchString(reason):
		return &fault{message: fmt.Sprintf("the reply was cut off, for the reason %q", r.finish), body: reason}
	case strings.Contains(reason, "filter"), reason == "safety", reason == "refusal":
		return fmt.Errorf("the reply was cut off by the server's content filter (%s)", r.finish)
	}
	return &transient{fmt.Errorf("the reply was cut off, for the reason %q", r.finish)}
}

// correctable reports whether a reply that ran out of tokens can be a step all the
// same. It can if it was cut within a call, whose result then tells the model so,
// unless the model has just been told that: more tries would only spend tokens.
func (r *reply) correctable(p toolruntime.Prompt) bool {
	if p.Final || len(r.calls) == 0 || r.calls[len(r.calls)-1].nesting.closed {
		return false
	}
	for _, m := range slices.Backward(p.Messages) {
		if m.Role != toolruntime.RoleTool {
			calls := m.Calls()
			return len(calls) == 0 || nestingOf(calls[len(calls)-1].Args).depth <= 0
		}
	}
	return true
}

func (r *reply) message(model string) (toolruntime.Message, error) {
	m := toolruntime.Message{Role: toolruntime.RoleAssistant}
	r.extras.ReasoningContent, r.extras.Reasoning = r.reasoningContent.whole(), r.reasoning.whole()
	own, err := json.Marshal(r.extras)
	if err != nil {
		return m, err
	}
	if string(own) != "{}" {
		m.Parts = append(m.Parts, toolruntime.Opaque{Provider: ofMessage + model, Data: own})
	}
	if r.text.Len() > 0 {
		m.Parts = append(m.Parts, toolruntime.Text(r.text.String()))
	}
	for i, c := range r.calls {
		if !r.whole() && i == len(r.calls)-1 && len(bytes.TrimSpace(c.args)) == 0 {
			c.args = []byte("{") // it was cut before its arguments, and must not run without them
		}
		if c.extra != nil {
			m.Parts = append(m.Parts, toolruntime.Opaque{Provider: ofCall + model, Data: c.extra})
		}
		m.Parts = append(m.Parts, toolruntime.ToolCall{ID: c.id, Tool: string(c.name), Args: c.args})
	}
	return m, nil
}
