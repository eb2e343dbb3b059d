package toolruntime

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/turnstate/turnstate/negotiation"
)

// A schema describes a tool's arguments, and checks them unless the tool does.
type schema struct {
	text   json.RawMessage
	strict *jsonschema.Resolved
	// lax takes anything for an expansion, which tells an invalid declaration
	// from other invalid arguments.
	lax *jsonschema.Resolved
}

// badDeclaration marks arguments whose only fault is in an expansion.
type badDeclaration struct{ error }

var schemas sync.Map // reflect.Type to *schema, since a runtime is made for every segment

func schemaOf[A any]() (*schema, error) {
	t := reflect.TypeFor[A]()
	if s, ok := schemas.Load(t); ok {
		return s.(*schema), nil
	}
	types := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[negotiation.Access](): {Type: "string", Enum: []any{string(negotiation.Read), string(negotiation.Write)}},
		reflect.TypeFor[negotiation.Scope]():  {Type: "string", Enum: []any{string(negotiation.Exact), string(negotiation.Subtree)}},
	}
	options := &jsonschema.ForOptions{TypeSchemas: types}
	expansion, err := jsonschema.For[negotiation.Expansion](options)
	if err != nil {
		return nil, err
	}
	expansion.Required = nil
	// A model declares a need with the very object that it would ask with.
	expansion.Properties["justification"] = &jsonschema.Schema{Type: "string", Description: "ignored here"}
	derive := func(expansion *jsonschema.Schema) (*jsonschema.Resolved, error) {
		types[reflect.TypeFor[negotiation.Expansion]()] = expansion
		derived, err := jsonschema.ForType(t, options)
		if err != nil {
			return nil, err
		}
		if derived.Type != "object" {
			return nil, errors.New("they must be a struct or a map")
		}
		return derived.Resolve(nil)
	}
	s := new(schema)
	if s.strict, err = derive(expansion); err != nil {
		return nil, err
	}
	if s.lax, err = derive(&jsonschema.Schema{Types: []string{"object", "array", "string", "number", "boolean"}}); err != nil {
		return nil, err
	}
	if s.text, err = json.Marshal(s.strict.Schema()); err != nil {
		return nil, err
	}
	schemas.Store(t, s)
	return s, nil
}

func decodeArgs[A any](s *schema, raw []byte) (args A, err error) {
	if len(bytes.TrimSpace(raw)) == 0 { // how some servers say "no arguments"
		raw = []byte("{}")
	}
	if err := checkSize(raw); err != nil {
		return args, err
	}
	var fields map[string]any
	if err := json.Unmarshal(raw, &fields); err != nil || fields == nil {
		return args, errors.New("the arguments are not a whole JSON object; they may have been cut off")
	}
	if s.strict != nil {
		maps.DeleteFunc(fields, func(_ string, v any) bool { return v == nil }) // null means left out
		if err := s.strict.Validate(fields); err != nil {
			if s.lax.Validate(fields) == nil {
				return args, badDeclaration{err}
			}
			return args, err
		}
	}
	return args, json.Unmarshal(raw, &args)
}

// oversize stands in the log for arguments that were over the limit.
const oversize = "(arguments over the limit)"

func checkSize(raw []byte) error {
	if len(raw) > maxArgs || string(raw) == oversize {
		return fmt.Errorf("the arguments are over the limit of %d bytes", maxArgs)
	}
	depth, quoted := 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			depth++
			if depth > maxNesting {
				return fmt.Errorf("the arguments are nested deeper than the limit of %d", maxNesting)
			}
		}
	}
	return nil
}
