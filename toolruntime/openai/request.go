package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/turnstate/turnstate/toolruntime"
)

type message struct {
	Role    toolruntime.Role `json:"role"`
	Content *string          `json:"content"`
	Calls   []toolCall       `json:"tool_calls,omitempty"`
	CallID  string           `json:"tool_call_id,omitempty"`
	extras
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

// placeholder is listed in a step that has no tools, because some servers refuse
// a history with calls unless a tool is listed. The runtime runs no such tool.
var placeholder = toolSpec{"function", function{
	Name: "no_tools", Description: "There are no tools in this step. Do not call this; answer in words.",
	Parameters: json.RawMessage(`{"type":"object","properties":{}}`),
}}

// An encoder writes requests.
type encoder struct {
	model   string
	options object
	repairs repair
}

func (e encoder) makes(r repair) bool { return e.repairs&r != 0 }

func (e encoder) request(p toolruntime.Prompt) ([]byte, error) {
	messages, err := e.history(p)
	if err != nil {
		return nil, err
	}
	fields := object{"stream": []byte("true")}
	maps.Copy(fields, e.options)
	var tools []toolSpec
	for _, t := range p.Tools {
		schema, err := withoutTypeLists(t.Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", t.Name, err)
		}
		tools = append(tools, toolSpec{"function", function{t.Name, t.Description, schema}})
	}
	if len(tools) == 0 {
		// Servers refuse these options without tools.
		delete(fields, "tool_choice")
		delete(fields, "parallel_tool_calls")
		if slices.ContainsFunc(messages, func(m message) bool { return m.Calls != nil }) {
			tools = []toolSpec{placeholder}
			if !e.makes(noToolChoice) {
				fields["tool_choice"] = []byte(`"none"`)
			}
		}
	}
	if len(tools) > 0 {
		err = set(fields, "tools", tools)
	}
	if err := errors.Join(err, set(fields, "model", e.model), set(fields, "messages", messages)); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func set[V any](o object, name string, value V) (err error) {
	o[name], err = json.Marshal(value)
	return err
}
