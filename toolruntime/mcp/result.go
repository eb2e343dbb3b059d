package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/turnstate/turnstate/toolruntime"
)

// A result has the protocol's shape, without its binary data.
type result struct {
	Content    []part          `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
	// Notes are the sandbox's, such as a host that it refused during the call.
	Notes []string `json:"notes,omitempty"`
}

// A part is a piece of content of any type, or the resource that one embeds.
type part struct {
	Type        string  `json:"type,omitempty"`
	Text        *string `json:"text,omitempty"`
	URI         string  `json:"uri,omitempty"`
	Name        string  `json:"name,omitempty"`
	Description string  `json:"description,omitempty"`
	MIMEType    string  `json:"mimeType,omitempty"`
	Resource    *part   `json:"resource,omitempty"`
	Data        string  `json:"data,omitempty"`
	Blob        string  `json:"blob,omitempty"`
	Note        string  `json:"note,omitempty"`
}

// describe replaces base64 data with a note. The model cannot read such data, it
// would crowd out the text, and a secret inside it would not be masked.
func (p *part) describe() {
	if encoded := strings.TrimRight(p.Data+p.Blob, "="); encoded != "" {
		p.Note = fmt.Sprintf("%d bytes of binary data are left out, since a result is text", len(encoded)*3/4)
	}
	p.Data, p.Blob = "", ""
	if p.Resource != nil {
		p.Resource.describe()
	}
}

func resultOf(answer *jsonrpc.Response) (result, error) {
	if answer.Error != nil {
		return result{}, fmt.Errorf("the server answered with an error: %w", answer.Error)
	}
	r := result{Content: []part{}}
	if json.Unmarshal(answer.Result, &r) != nil {
		return result{}, fmt.Errorf("the server's result is malformed, so %w", toolruntime.ErrOutcomeUnknown)
	}
	var texts []string
	for i, p := range r.Content {
		r.Content[i].describe()
		if p.Text != nil {
			texts = append(texts, *p.Text)
		}
	}
	if r.IsError {
		return result{}, errors.New(cmp.Or(strings.Join(texts, "\n"), string(r.Structured), "the tool failed, and did not say why"))
	}
	return r, nil
}
