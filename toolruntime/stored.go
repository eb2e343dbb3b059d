package toolruntime

import (
	"encoding/json"
	"fmt"

	"github.com/turnstate/turnstate/negotiation"
)

// This file is the stored form of messages, which the engine keeps as opaque
// bytes: a model's message is a JSON list of parts, and a replacement of the
// history is a JSON list of messages.

type storedMessage struct {
	Role  Role         `json:"role"`
	Parts []storedPart `json:"parts"`
}

type storedPart struct {
	Type partType         `json:"type"`
	Text string           `json:"text,omitempty"`
	ID   string           `json:"id,omitempty"`
	Name string           `json:"name,omitempty"`
	Code negotiation.Code `json:"code,omitempty"`
	Data []byte           `json:"data,omitempty"`
}

type partType string

const (
	textPart   partType = "text"
	callPart   partType = "call"
	resultPart partType = "result"
	opaquePart partType = "opaque"
)

func (t Text) stored() storedPart { return storedPart{Type: textPart, Text: string(t)} }

func (c ToolCall) stored() storedPart {
	return storedPart{Type: callPart, ID: c.ID, Name: c.Tool, Data: c.Args}
}

func (r ToolResult) stored() storedPart {
	return storedPart{Type: resultPart, ID: r.ID, Code: r.Code, Text: string(r.Content)}
}

func (o Opaque) stored() storedPart {
	return storedPart{Type: opaquePart, Name: o.Provider, Data: o.Data}
}

func (p storedPart) part() (Part, error) {
	switch p.Type {
	case textPart:
		return Text(p.Text), nil
	case callPart:
		return ToolCall{ID: p.ID, Tool: p.Name, Args: p.Data}, nil
	case resultPart:
		return ToolResult{ID: p.ID, Code: p.Code, Content: json.RawMessage(p.Text)}, nil
	case opaquePart:
		return Opaque{Provider: p.Name, Data: p.Data}, nil
	}
	return nil, fmt.Errorf("a message has a part of the unknown type %q", p.Type)
}

// encodeReply stores a model's message. Each call has a record of its own, so an
// empty part marks its position. Calls that will not run are left out.
func encodeReply(m Message, withCalls bool) ([]byte, error) {
	if err := m.checkParts(); err != nil {
		return nil, err
	}
	var parts []storedPart
	for _, p := range m.Parts {
		if _, isCall := p.(ToolCall); !isCall {
			parts = append(parts, p.stored())
		} else if withCalls {
			parts = append(parts, storedPart{Type: callPart})
		}
	}
	if parts == nil {
		return nil, nil
	}
	return json.Marshal(parts)
}

// Reply returns the model's message from the bytes that a runtime stored, such
// as [engine.Result.Message], without its calls.
func Reply(data []byte) (Message, error) {
	m, err := decodeReply(data)
	return withoutEmptyCalls(m), err
}

func decodeReply(data []byte) (Message, error) {
	m := storedMessage{Role: RoleAssistant}
	if len(data) > 0 {
		if err := json.Unmarshal(data, &m.Parts); err != nil {
			return Message{}, fmt.Errorf("a message was not stored by this runtime: %w", err)
		}
	}
	return m.message()
}

func (s storedMessage) message() (Message, error) {
	m := Message{Role: s.Role, Parts: make([]Part, len(s.Parts))}
	for i, p := range s.Parts {
		part, err := p.part()
		if err != nil {
			return Message{}, err
		}
		m.Parts[i] = part
	}
	return m, nil
}

func encodeHistory(history []Message) ([]byte, error) {
	stored := make([]storedMessage, len(history))
	for i, m := range history {
		if err := m.checkParts(); err != nil {
			return nil, err
		}
		stored[i].Role = m.Role
		for _, p := range m.Parts {
			stored[i].Parts = append(stored[i].Parts, p.stored())
		}
	}
	return json.Marshal(stored)
}

func decodeHistory(data []byte) ([]Message, error) {
	var stored []storedMessage
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("the history was not replaced by this runtime: %w", err)
	}
	history := make([]Message, len(stored))
	for i, s := range stored {
		m, err := s.message()
		if err != nil {
			return nil, err
		}
		history[i] = m
	}
	return history, nil
}
