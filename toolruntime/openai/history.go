package openai

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/input/clip"
	"github.com/turnstate/turnstate/toolruntime"
)

// This file turns a history into messages that servers accept. A history cannot
// be edited, so one that a server refused would fail every later request.

// history returns the prompt's messages, with the user and the assistant taking turns.
func (e encoder) history(p toolruntime.Prompt) (list []message, _ error) {
	if p.System != "" {
		list = append(list, message{Role: "system", Content: &p.System})
	}
	ids := callIDs{short: e.makes(shortIDs), sent: map[string]string{}, taken: map[string]bool{}}
	for _, m := range p.Messages {
		out := message{Role: m.Role}
		var signature json.RawMessage // of the next call
		for _, part := range m.Parts {
			switch part := part.(type) {
			case toolruntime.ToolResult:
				list = append(list, message{Role: toolruntime.RoleTool, CallID: ids.sent[part.ID], Content: new(string(part.Content))})
			case toolruntime.ToolCall:
				c := toolCall{ID: ids.assign(part.ID), Type: "function", ExtraContent: e.signature(signature)}
				c.Function.Name, c.Function.Arguments = validName(part.Tool, p.Tools), wellFormed(part.Args)
				out.Calls, signature = append(out.Calls, c), nil
			case toolruntime.Opaque:
				if part.Provider == ofCall+e.model {
					signature = part.Data
				} else if err := e.restore(&out.extras, part); err != nil {
					return nil, err
				}
			}
		}
		if text := m.Text(); strings.TrimSpace(text) != "" {
			out.Content = &text
		} else if m.Role == toolruntime.RoleUser {
			out.Content = new("(an empty message)")
		}
		if out.Content != nil || out.Calls != nil { // servers refuse a message that says nothing
			list = alternate(list, out)
		}
	}
	for i, m := range list {
		if m.Role == toolruntime.RoleAssistant && m.ReasoningContent == nil && e.makes(fillReasoning) {
			list[i].ReasoningContent = new("")
		}
	}
	return list, nil
}

// alternate appends m. Some servers want the assistant to speak between a result
// and the user, and between two messages of the user's.
func alternate(list []message, m message) []message {
	if m.Role != toolruntime.RoleUser || len(list) == 0 {
		return append(list, m)
	}
	switch last := &list[len(list)-1]; last.Role {
	case toolruntime.RoleUser:
		last.Content = new(*last.Content + "\n\n" + *m.Content)
		return list
	case toolruntime.RoleTool:
		list = append(list, message{Role: toolruntime.RoleAssistant, Content: new("(interrupted by the user's next message)")})
	}
	return append(list, m)
}

var (
	notInName = regexp.MustCompile(`[^\w-]`)
	nameStart = regexp.MustCompile(`^[A-Za-z_]`)
	usualID   = regexp.MustCompile(`^[\w.:-]{1,40}$`)
	strictID  = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)
)

// validName returns a name that servers accept for one that a model made up, or
// that a tool no longer has. The call's result says what the model wrote.
func validName(name string, offered []toolruntime.Spec) string {
	if slices.ContainsFunc(offered, func(t toolruntime.Spec) bool { return t.Name == name }) {
		return name
	}
	name = notInName.ReplaceAllString(cmp.Or(name, "unnamed"), "_")
	if !nameStart.MatchString(name) {
		name = "_" + name
	}
	return clip.Text(name, maxName)
}

// callIDs chooses the ids that are sent. An id is kept if it can be, because some
// models read it and signed reasoning may refer to it. A new one depends only on
// the history up to its call, so a server's cache of the prompt stays valid.
type callIDs struct {
	short bool
	sent  map[string]string // by the id in the history
	taken map[string]bool
}

func (c callIDs) assign(original string) string {
	accepted := usualID
	if c.short {
		accepted = strictID
	}
	id := original
	for !accepted.MatchString(id) || c.taken[id] {
		digest := sha256.Sum256([]byte(id))
		id = base32.StdEncoding.EncodeToString(digest[:])[:shortID]
	}
	c.sent[original], c.taken[id] = id, true
	return id
}

// jsonEscape matches an escape in a string. It takes a pair of surrogates as one, so
// the only matches of six bytes are lone ones, which strict parsers refuse.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)

// wellFormed returns arguments that a server can parse. It replaces any that are
// not a JSON object, nest too deeply or hold a number out of range. The call's
// result already says what was wrong with those.
func wellFormed(args []byte) string {
	var fields map[string]any
	if json.Unmarshal(args, &fields) != nil || fields == nil || nestingOf(args).deepest > maxArgDepth {
		return "{}"
	}
	return jsonEscape.ReplaceAllStringFunc(string(args), func(escape string) string {
		if len(escape) == len(`\ud800`) {
			return `\ufffd`
		}
		return escape
	})
}
