package toolruntime

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/turnstate/turnstate/internal/input/clip"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
)

// An envelope is a tool message's content.
type envelope struct {
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *failure        `json:"error,omitempty"`
	Note   string          `json:"note,omitempty"`
}

type failure struct {
	Code    negotiation.Code      `json:"code"`
	Message string                `json:"message"`
	Needs   negotiation.Expansion `json:"needs,omitzero"`
}

func failed(code negotiation.Code, format string, args ...any) envelope {
	return envelope{Error: &failure{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func (rt *Runtime) refused(r *engine.Refusal) envelope {
	message := r.Message
	if r.Code == negotiation.CodeBoundaryRequired && rt.config.NoRequests {
		message = fmt.Sprintf("The call did not run, because it needs: %s. Go on without that, or tell the user what you could not do.", r.Needs)
	}
	return envelope{Error: &failure{Code: r.Code, Message: message, Needs: r.Needs}}
}

func succeeded[R any](value R) envelope {
	result, err := marshal(value)
	if err != nil {
		return failed(negotiation.CodeFailed, "The tool ran, but its result cannot be written as JSON: %v.", err)
	}
	return envelope{OK: true, Result: result}
}

// marshal leaves <, > and & as they are, which a model reads better.
func marshal[V any](value V) (json.RawMessage, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSpace(b.Bytes()), err
}

func (e envelope) result(id string) ToolResult {
	content, err := marshal(e)
	if err != nil {
		panic(err) // Result came from marshal
	}
	r := ToolResult{ID: id, Content: content}
	if e.Error != nil {
		r.Code = e.Error.Code
	}
	return r
}

// recorded returns a result from the history, putting the engine's words in an
// envelope where the runtime gave none.
func recorded(id string, e lineage.Entry) ToolResult {
	switch {
	case len(e.Data) > 0:
		return ToolResult{ID: id, Code: e.Code, Content: e.Data}
	case e.Code == "":
		return envelope{OK: true, Note: e.Note}.result(id)
	}
	return failed(e.Code, "%s", e.Note).result(id)
}

// shown returns the result as the model is shown it: cut, with a note, if it is
// over the limit.
func (e envelope) shown(id string) ToolResult {
	r := e.result(id)
	size := len(r.Content)
	for tries := 0; len(r.Content) > maxResult; tries++ {
		e.Note = fmt.Sprintf("The result was %d bytes, and was cut to the limit of %d. Ask for less at a time.", size, maxResult)
		keep := 0.99 * float64(maxResult) / float64(len(r.Content))
		if e.Error != nil {
			e.Error = &failure{Code: e.Error.Code, Message: cut(e.Error.Message, keep)}
		} else {
			e.Result = shrink(e.Result, keep, tries < 4)
		}
		r = e.result(id)
	}
	return r
}

// shrink keeps a share of a value. An object keeps its shape if it may, and
// loses from its largest field; anything else becomes the start of its text.
func shrink(value json.RawMessage, keep float64, keepShape bool) (smaller json.RawMessage) {
	var fields map[string]json.RawMessage
	if keepShape && json.Unmarshal(value, &fields) == nil && len(fields) > 0 {
		largest := ""
		for name := range fields {
			if len(fields[name]) > len(fields[largest]) {
				largest = name
			}
		}
		fields[largest] = shrink(fields[largest], keep, false)
		return succeeded(fields).Result
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return succeeded(cut(text, keep)).Result
}

func cut(text string, keep float64) string {
	return clip.Text(text, int(keep*float64(len(text))))
}
