package openai

import (
	"cmp"
	"encoding/json"
	"slices"
)

// A callDelta is a piece of a call, or a whole one.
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

// A call gathers one tool call from its pieces.
type call struct {
	index      *int
	id         string
	name, args []byte
	extra      json.RawMessage
	nesting    nesting // of args
}

func (c *call) add(piece callDelta) {
	c.id = cmp.Or(c.id, piece.ID)
	if piece.Function.Name != string(c.name) {
		c.name = append(c.name, piece.Function.Name...)
	}
	c.args = append(c.args, piece.Function.Arguments...)
	c.nesting.follow(string(piece.Function.Arguments))
	if present(piece.ExtraContent) {
		c.extra = piece.ExtraContent
	}
}

// continued returns the call that a piece belongs to, or nil if it begins one.
// Servers leave out the index or the id, repeat either for every call, or repeat
// the name in every piece.
func continued(calls []*call, piece callDelta) *call {
	name, bare := piece.Function.Name, piece.Index == nil && piece.ID == ""
	for _, c := range slices.Backward(calls) {
		otherIndex := piece.Index != nil && c.index != nil && *piece.Index != *c.index
		otherID := piece.ID != "" && piece.ID != c.id
		otherName := name != string(c.name)
		switch {
		case otherIndex, piece.Index == nil && otherID:
			continue
		case name == "" || len(c.name) == 0:
			return c
		case otherID && c.id != "", bare && otherName:
			return nil
		case c.nesting.closed && (bare || otherName || piece.Function.Arguments != ""):
			return nil // the call is whole, and the piece is more than a repeat of its name
		}
		return c
	}
	return nil
}

// nesting follows JSON as it arrives, to tell when its outermost bracket closes.
// Validating all of it again at each piece would take quadratic time.
type nesting struct {
	depth, deepest          int
	quoted, escaped, closed bool
}

func nestingOf(args []byte) (n nesting) {
	n.follow(string(args))
	return n
}

func (n *nesting) follow(text string) {
	for _, c := range []byte(text) {
		switch {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.quoted = !n.quoted
		case n.quoted:
			n.escaped = c == '\\'
		case c == '{', c == '[':
			n.depth++
			n.deepest = max(n.deepest, n.depth)
			n.closed = false
		case c == '}', c == ']':
			n.depth--
			n.closed = n.depth == 0
		}
	}
}
