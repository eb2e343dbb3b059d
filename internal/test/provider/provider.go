// Package provider is a strict Chat Completions server for tests. It refuses
// what any of the real servers is known to refuse, in much the same words. It
// shares no code with the client.
package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Strict always applies the rules that one request can meet all at once. Its
// fields add those that cannot be met until a server states them.
type Strict struct {
	Context    int  // the most bytes of messages, or zero for no limit
	ShortIDs   bool // a call's id is nine letters and digits (Mistral)
	Reasoning  bool // each step with calls has reasoning_content (DeepSeek)
	Signatures bool // each step's first call has a thought signature (Gemini)
	NoExtras   bool // no message has reasoning fields (Mistral, Groq)
	NoChoice   bool // tool_choice is not supported (some Bedrock gateways)
}

// A Request is what the server reads of a request's body.
type Request struct {
	Messages   []Message
	Tools      []struct{ Function function }
	ToolChoice json.RawMessage `json:"tool_choice"`
	Parallel   *bool           `json:"parallel_tool_calls"`
}

// A Message is one message of a request.
type Message struct {
	Role    string
	Content *string
	CallID  string `json:"tool_call_id"`
	Calls   []struct {
		ID       string
		Function function
		Extra    json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
	Reasoning *string                                  `json:"reasoning_content"`
	Details   []struct{ Type, Text, Signature string } `json:"reasoning_details"`
}

type function struct {
	Name, Arguments string
	Parameters      json.RawMessage
}

// Guard answers 400 to a request that breaks a rule, and passes any other to next.
func (s Strict) Guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, s.Check(body)); err != nil {
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, err), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next(w, r)
	}
}

var (
	name     = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)
	shortID  = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	typeList = regexp.MustCompile(`"type":\s*\[`)
)

// Check returns the first rule that a request's body breaks.
func (s Strict) Check(body []byte) error {
	var r Request
	var raw struct{ Messages json.RawMessage }
	if err := errors.Join(json.Unmarshal(body, &r), json.Unmarshal(body, &raw)); err != nil {
		return err
	}
	switch {
	case s.Context > 0 && len(raw.Messages) > s.Context:
		return fmt.Errorf("this model's maximum context length is %d tokens", s.Context/4)
	case len(r.Tools) > 128:
		return errors.New("'tools': array too long")
	case len(r.Tools) == 0 && (r.ToolChoice != nil || r.Parallel != nil):
		return errors.New("an option is only allowed when 'tools' are specified")
	case len(r.Tools) == 0 && slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Calls != nil }):
		return errors.New("the toolConfig field must be defined when using toolUse and toolResult content blocks")
	case s.NoChoice && r.ToolChoice != nil:
		return errors.New("the provider does not support tool_choice")
	}
	for _, t := range r.Tools {
		if !name.MatchString(t.Function.Name) || typeList.Match(t.Function.Parameters) {
			return fmt.Errorf("the tool %q has an invalid name, or a list as a type", t.Function.Name)
		}
	}
	for _, m := range r.Messages {
		if err := s.checkMessage(m); err != nil {
			return err
		}
	}
	return checkOrder(r.Messages)
}

func (s Strict) checkMessage(m Message) error {
	switch {
	case m.Content == nil && m.Calls == nil, m.Content != nil && strings.TrimSpace(*m.Content) == "":
		return errors.New("text content blocks must not be blank")
	case s.NoExtras && (m.Reasoning != nil || m.Details != nil):
		return errors.New("the property 'reasoning_content' is unsupported")
	case s.Reasoning && m.Calls != nil && m.Reasoning == nil:
		return errors.New("the `reasoning_content` in the thinking mode must be passed back to the API")
	case s.Signatures && m.Calls != nil && m.Calls[0].Extra == nil:
		return errors.New("function call is missing a thought_signature in functionCall parts")
	}
	for _, d := range m.Details {
		if d.Type == "reasoning.text" && d.Signature != Sign(d.Text) {
			return errors.New("invalid `signature` in `thinking` block")
		}
	}
	for _, c := range m.Calls {
		var args map[string]json.RawMessage
		switch {
		case !name.MatchString(c.Function.Name):
			return fmt.Errorf("the function name %q does not match the pattern", c.Function.Name)
		case json.Unmarshal([]byte(c.Function.Arguments), &args) != nil || args == nil:
			return errors.New("the arguments are not a JSON object")
		case c.ID == "" || len(c.ID) > 40:
			return errors.New("an id is empty or over 40 characters")
		case s.ShortIDs && !shortID.MatchString(c.ID):
			return fmt.Errorf("tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9", c.ID)
		}
	}
	return nil
}

// Sign returns the signature that the server accepts for a block of reasoning.
func Sign(text string) string { return fmt.Sprintf("%x", text) }

// follows lists the roles that may come after each role.
var follows = map[string][]string{
	"": {"system", "user"}, "system": {"user"}, "user": {"assistant"}, "assistant": {"user", "tool"}, "tool": {"tool", "assistant"},
}

func checkOrder(messages []Message) error {
	last, waiting, used := "", map[string]bool{}, map[string]bool{}
	for _, m := range messages {
		switch {
		case !slices.Contains(follows[last], m.Role):
			return fmt.Errorf("unexpected role '%s' after role '%s'", m.Role, last)
		case m.Role == "tool" && !waiting[m.CallID], m.Role != "tool" && len(waiting) > 0:
			return errors.New("not the same number of function calls and responses")
		}
		last = m.Role
		delete(waiting, m.CallID)
		for _, c := range m.Calls {
			if used[c.ID] {
				return errors.New("ids must be unique")
			}
			waiting[c.ID], used[c.ID] = true, true
		}
	}
	if len(waiting) > 0 || last != "user" && last != "tool" {
		return errors.New("the last message must be the user's, or the last result")
	}
	return nil
}
