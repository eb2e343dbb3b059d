package toolruntime

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/negotiation"
)

// A Model produces one response. An error or a panic ends the segment as failed.
type Model interface {
	Generate(ctx context.Context, p Prompt) (Message, error)
}

// ModelFunc makes a [Model] of a function.
type ModelFunc func(context.Context, Prompt) (Message, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, p Prompt) (Message, error) { return f(ctx, p) }

// A Prompt is all that a model is given for one step. It is read-only.
type Prompt struct {
	// System is the host's instructions and the live boundary. It is never stored.
	System string
	// Messages is the session's history. Each call has an id that is unique in
	// it, and is followed by its result.
	Messages []Message
	Tools    []Spec
	// Final means that there are no tools, and the response ends the turn.
	Final bool
}

// A Spec describes a tool to a model.
type Spec struct {
	Name        string
	Description string
	Schema      json.RawMessage // the JSON Schema of its arguments
}

// Role is who a message is from.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is a list of typed parts.
type Message struct {
	Role  Role
	Parts []Part
}

// A Part is a [Text], [ToolCall], [ToolResult] or [Opaque], and not a pointer to
// one. Later releases may add more.
type Part interface{ stored() storedPart }

// Text is the text of a message.
type Text string

// A ToolCall is a model's use of a tool.
type ToolCall struct {
	ID   string // the provider's
	Tool string
	Args []byte // as the model wrote them, so perhaps not JSON
}

// A ToolResult is what a call gave.
type ToolResult struct {
	ID   string           // of its ToolCall
	Code negotiation.Code // empty for success
	// Content is {"ok":true,"result":…} or {"ok":false,"error":{"code":…,"message":…,"needs":…}}.
	Content json.RawMessage
}

// Opaque is a provider's own bytes, such as reasoning or a signature. They are
// stored, and come back unchanged and in place.
type Opaque struct {
	Provider string
	Data     []byte
}

// Text returns m's text parts, joined.
func (m Message) Text() string {
	var b strings.Builder
	for _, p := range m.Parts {
		if t, ok := p.(Text); ok {
			b.WriteString(string(t))
		}
	}
	return b.String()
}

// Calls returns m's calls.
func (m Message) Calls() (calls []ToolCall) {
	for _, p := range m.Parts {
		if c, ok := p.(ToolCall); ok {
			calls = append(calls, c)
		}
	}
	return calls
}

// checkParts refuses a part that is a pointer. That compiles, but a call given so
// would be stored and never run.
func (m Message) checkParts() error {
	for i, p := range m.Parts {
		switch p.(type) {
		case Text, ToolCall, ToolResult, Opaque:
		default:
			return fmt.Errorf("part %d of a message is a %T; give a Text, ToolCall, ToolResult or Opaque by value", i, p)
		}
	}
	return nil
}
