package openai

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"github.com/turnstate/turnstate/toolruntime"
)

// The providers of opaque parts. Each is followed by the model's name, since
// another model's server would refuse the part. A call's part comes just before it.
const (
	ofMessage = "openai/message/"
	ofCall    = "openai/call/"
)

// extras are the fields of a message that are the provider's own. As JSON they
// are the data of an opaque part.
type extras struct {
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        *string           `json:"reasoning,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
}

// restore sets the extras of a message from one of its opaque parts.
func (e encoder) restore(into *extras, part toolruntime.Opaque) error {
	model, ours := strings.CutPrefix(part.Provider, ofMessage)
	if !ours || e.makes(dropReasoning) {
		return nil
	}
	var stored extras
	if err := json.Unmarshal(part.Data, &stored); err != nil {
		return err
	}
	if model != e.model {
		if e.makes(fillReasoning) {
			into.ReasoningContent = stored.ReasoningContent
		}
		return nil
	}
	*into = stored
	into.ReasoningDetails = joinDetails(stored.ReasoningDetails)
	return nil
}

// unsigned is what Gemini documents for a call that it did not make itself.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// signature returns the extra content to send with a call, given what it came with.
func (e encoder) signature(own json.RawMessage) json.RawMessage {
	switch {
	case own != nil && !e.makes(dropReasoning):
		return own
	case e.makes(fillSignatures):
		return json.RawMessage(unsigned)
	}
	return nil
}

// A block is one entry of reasoning_details, or a run of its pieces.
type block struct {
	fields object
	name   string // of the field that is streamed
	text   strings.Builder
}

// streamed names the field that arrives in pieces, by the type of the block.
// Blocks of other types, such as encrypted ones, arrive whole.
var streamed = map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}

// joinDetails joins the pieces in which blocks of reasoning were streamed. A
// block's signature comes in its last piece, and is valid only for the whole text.
func joinDetails(pieces []json.RawMessage) (joined []json.RawMessage) {
	var open *block
	for _, piece := range pieces {
		var fields object
		var text string
		name := ""
		if json.Unmarshal(piece, &fields) == nil {
			name = streamed[string(fields["type"])]
		}
		whole := name == "" || present(fields[name]) && json.Unmarshal(fields[name], &text) != nil
		if open != nil && (whole || !open.continuedBy(fields, text)) {
			joined, open = append(joined, open.encode()), nil
		}
		if whole {
			joined = append(joined, piece)
			continue
		}
		if open == nil {
			open = &block{fields: fields, name: name}
		} else {
			maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return blank(value) })
			maps.Copy(open.fields, fields)
		}
		open.text.WriteString(text)
	}
	if open != nil {
		joined = append(joined, open.encode())
	}
	return joined
}

func (b *block) continuedBy(piece object, text string) bool {
	for _, name := range []string{"type", "index", "id", "signature"} {
		if !blank(b.fields[name]) && !blank(piece[name]) && !bytes.Equal(b.fields[name], piece[name]) {
			return false
		}
	}
	return blank(b.fields["signature"]) || text == ""
}

func (b *block) encode() json.RawMessage {
	if err := set(b.fields, b.name, b.text.String()); err != nil {
		panic(err) // it is a string
	}
	data, err := json.Marshal(b.fields)
	if err != nil {
		panic(err) // the fields came from JSON
	}
	return data
}

func blank(value json.RawMessage) bool { return !present(value) || string(value) == `""` }
