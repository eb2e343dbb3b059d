// Package script plays a file of responses in the place of a model.
//
// The file is JSON Lines, a step a line, with text, calls or both:
//
//	{"calls":[{"tool":"read_file","args":{"path":"a"}}]}
//	{"text":"Done."}
package script

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/turnstate/turnstate/internal/input/textfile"
	"github.com/turnstate/turnstate/toolruntime"
)

// A Script is a list of steps, each of them valid.
type Script struct {
	name  string
	steps []step
}

type step struct {
	Text  string `json:"text,omitempty"`
	Calls []call `json:"calls,omitempty"`
}

type call struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
}

const shape = `a step is {"text":"…"}, {"calls":[{"tool":"…","args":{…}}]} or both, on one line`

// Load reads and checks a whole file. An error names the file and the line.
func Load(path string) (*Script, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the script: %w", err)
	}
	defer f.Close()
	steps, err := parse(f)
	if err != nil {
		return nil, fmt.Errorf("the script %s: %w", path, err)
	}
	return &Script{path, steps}, nil
}

func parse(r io.Reader) (steps []step, err error) {
	bounded := &io.LimitedReader{R: r, N: maxScript + 1}
	for line, err := range textfile.Lines(bounded, maxLine) {
		if bounded.N == 0 {
			break
		} else if err != nil {
			return nil, err
		}
		s, err := parseStep(line.Text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w; %s", line.Number, err, shape)
		}
		steps = append(steps, s)
	}
	if bounded.N == 0 {
		return nil, fmt.Errorf("it is over the limit of %d bytes; split it over several turns", maxScript)
	}
	if steps == nil {
		return nil, errors.New("it has no steps; " + shape)
	}
	return steps, nil
}

func parseStep(line []byte) (s step, err error) {
	dec := json.NewDecoder(bytes.NewReader(line))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&s); err != nil {
		return s, explain(err)
	}
	if len(bytes.TrimSpace(line[dec.InputOffset():])) > 0 {
		return s, errors.New("there is more after the step")
	}
	if strings.TrimSpace(s.Text) == "" && len(s.Calls) == 0 {
		return s, errors.New("it has no text and no calls")
	}
	if len(s.Calls) > maxCalls {
		return s, fmt.Errorf("it has %d calls, over the limit of %d in a step", len(s.Calls), maxCalls)
	}
	for i, c := range s.Calls {
		switch {
		case c.Tool == "":
			return s, fmt.Errorf("calls[%d] names no tool", i)
		case c.Args == nil:
			s.Calls[i].Args = json.RawMessage("{}")
		case c.Args[0] != '{':
			return s, fmt.Errorf("calls[%d].args is not an object", i)
		}
	}
	return s, nil
}

// explain rewrites a decoder's error without Go's type names.
func explain(err error) error {
	wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mistyped && wrong.Field == "":
		return errors.New("it is not a JSON object")
	case mistyped:
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("its JSON is not complete")
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

// Digest identifies the steps, whatever the file's name, encoding or spacing.
func (s *Script) Digest() string {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(s.steps); err != nil {
		panic(err) // they came from JSON
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Model returns a model that plays the steps after the first skip. Once they run
// out it fails, or gives an empty reply if the prompt is final.
func (s *Script) Model(skip int) toolruntime.Model {
	var played atomic.Int64
	return toolruntime.ModelFunc(func(_ context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
		reply := toolruntime.Message{Role: toolruntime.RoleAssistant}
		i := max(skip, 0) + int(played.Add(1)) - 1
		if i >= len(s.steps) {
			if p.Final {
				return reply, nil
			}
			return reply, fmt.Errorf(`the script %s ran out after step %d; end it with a step that has only text, such as {"text":"Done."}`, s.name, len(s.steps))
		}
		if text := s.steps[i].Text; text != "" {
			reply.Parts = append(reply.Parts, toolruntime.Text(text))
		}
		for j, c := range s.steps[i].Calls {
			reply.Parts = append(reply.Parts, toolruntime.ToolCall{ID: fmt.Sprintf("call_%d_%d", i+1, j+1), Tool: c.Tool, Args: c.Args})
		}
		return reply, nil
	})
}
