package openai

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/turnstate/turnstate/toolruntime"
)

type request struct {
	Model    string     `json:"model"`
	Messages []message  `json:"messages"`
	Tools    []toolSpec `json:"tools,omitempty"`
	Stream   bool       `json:"stream"`
}

type message struct {
	Role    toolruntime.Role `json:"role"`
	Content *string          `json:"content"`
	Calls   []toolCall       `json:"tool_calls,omitempty"`
	CallID  string           `json:"tool_call_id,omitempty"`
	extras
}

// extras are the fields of a message that are the provider's own. As JSON they
// are the data of an opaque part.
type extras struct {
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        *string           `json:"reasoning,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type toolSpec struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

// The providers of opaque parts, each followed by the model's name, since
// another model's server would refuse them. A call's part comes just before it.
const (
	ofMessage = "openai/message/"
	ofCall    = "openai/call/"
)

func encodeRequest(model string, p toolruntime.Prompt) ([]byte, error) {
	r := request{Model: model, Stream: true}
	if p.System != "" {
		r.Messages = append(r.Messages, message{Role: "system", Content: &p.System})
	}
	for _, m := range p.Messages {
		encoded, err := encodeMessage(model, m)
		if err != nil {
			return nil, err
		}
		r.Messages = append(r.Messages, encoded...)
	}
	for _, t := range p.Tools {
		r.Tools = append(r.Tools, toolSpec{"function", function{t.Name, t.Description, t.Schema}})
	}
	return json.Marshal(r)
}

// encodeMessage returns a message for each result, then one for all else. It
// leaves out one that says nothing, which servers refuse.
func encodeMessage(model string, m toolruntime.Message) (list []message, err error) {
	out := message{Role: m.Role}
	var ofNextCall json.RawMessage
	for _, part := range m.Parts {
		switch p := part.(type) {
		case toolruntime.ToolResult:
			list = append(list, message{Role: toolruntime.RoleTool, CallID: p.ID, Content: new(string(p.Content))})
		case toolruntime.ToolCall:
			c := toolCall{ID: p.ID, Type: "function", ExtraContent: ofNextCall}
			c.Function.Name, c.Function.Arguments = cmp.Or(p.Tool, "unnamed"), wellFormed(p.Args)
			out.Calls, ofNextCall = append(out.Calls, c), nil
		case toolruntime.Opaque:
			switch p.Provider {
			case ofCall + model:
				ofNextCall = p.Data
			case ofMessage + model:
				if err := json.Unmarshal(p.Data, &out.extras); err != nil {
					return nil, err
				}
			}
		}
	}
	if text := m.Text(); text != "" || m.Role == toolruntime.RoleUser {
		out.Content = &text
	}
	if out.Content != nil || out.Calls != nil {
		list = append(list, out)
	}
	return list, nil
}

// wellFormed keeps arguments that were cut off from making a server refuse the
// whole history. The call's result already says what was wrong with them.
func wellFormed(args []byte) string {
	if !json.Valid(args) || bytes.TrimSpace(args)[0] != '{' {
		return "{}"
	}
	return string(args)
}
