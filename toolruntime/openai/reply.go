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
	Choices []struct {
		Delta   *delta `json:"delta"`
		Message *delta `json:"message"`
		Finish  string `json:"finish_reason"`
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
	for _, p := range parts {
		*w += p.Text
	}
	return err
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

// arguments are a string that holds JSON or, from some servers, the JSON itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] != '"' && present(data) {
		*a = arguments(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(a))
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

type call struct {
	toolruntime.ToolCall
	index *int
	extra json.RawMessage
}

func (r *reply) add(data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return &transient{cause: fmt.Errorf("the response is not a chat completion: %w", err)}
	}
	if present(c.Error) {
		return parseFault(c.Error).err()
	}
	if len(c.Choices) == 0 { // usage, or a filter's report
		return nil
	}
	choice := c.Choices[0]
	if r.begun, r.finish = true, cmp.Or(choice.Finish, r.finish); r.finish == "error" {
		return fault{message: "it gave up in the middle of the response"}.err()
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
		c := r.continued(piece)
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

// continued returns the call that a piece belongs to, or nil if it begins one.
// Servers leave out the index or the id, repeat either for every call, or repeat
// the name in every piece.
func (r *reply) continued(piece callDelta) *call {
	name, bare := piece.Function.Name, piece.Index == nil && piece.ID == ""
	for _, c := range slices.Backward(r.calls) {
		switch {
		case piece.Index != nil && c.index != nil && *piece.Index != *c.index,
			piece.Index == nil && piece.ID != "" && piece.ID != c.ID:
			continue
		case name == "" || c.Tool == "":
			return c
		case piece.ID != "" && c.ID != "" && piece.ID != c.ID,
			bare && name != c.Tool,
			(bare || name != c.Tool || piece.Function.Arguments != "") && json.Valid(c.Args):
			return nil
		}
		return c
	}
	return nil
}

func (c *call) add(piece callDelta) {
	c.ID = cmp.Or(c.ID, piece.ID)
	if piece.Function.Name != c.Tool {
		c.Tool += piece.Function.Name
	}
	c.Args = append(c.Args, piece.Function.Arguments...)
	if present(piece.ExtraContent) {
		c.extra = piece.ExtraContent
	}
}

// withheld says why there is no reply, where asking again would not help.
func (r *reply) withheld() error {
	switch {
	case len(r.calls) > 0 || strings.TrimSpace(r.text.String()) != "":
	case r.finish == "length":
		return errors.New("the model ran out of tokens before it said anything; give it a longer context, or start a new session")
	case r.finish == "content_filter":
		return errors.New("the server's content filter withheld the response")
	}
	return nil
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
		if r.finish == "length" && i == len(r.calls)-1 && len(bytes.TrimSpace(c.Args)) == 0 {
			c.Args = []byte("{") // cut off before its arguments, which is not having none
		}
		if c.extra != nil {
			m.Parts = append(m.Parts, toolruntime.Opaque{Provider: ofCall + model, Data: c.extra})
		}
		m.Parts = append(m.Parts, c.ToolCall)
	}
	return m, nil
}
