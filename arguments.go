package turnstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/turnstate/turnstate/internal/input/jsonvalue"
)

// replaced is what encoding/json writes for a byte that is not UTF-8. It does not escape a real U+FFFD.
var replaced = []byte(`\ufffd`)

// asShown returns the JSON that the approver is shown, and args as read back from
// it. So the function gets no unexported field, and no change made while it waits.
// A fault of the value is the model's to correct, and one of its type is the program's.
func asShown[A any](args A) (shown A, text json.RawMessage, err error) {
	text, err = marshal(args)
	if string(text) == "null" { // a nil map
		text = []byte("{}")
	}
	switch _, unsupported := errors.AsType[*json.UnsupportedTypeError](err); {
	case unsupported:
		return shown, nil, badType[A](err)
	case err != nil:
		return shown, nil, badArguments(err.Error())
	case text[0] != '{' && !holdsAnyJSON[A]():
		return shown, nil, badType[A](errors.New("it is no JSON object"))
	case text[0] != '{':
		return shown, nil, badArguments("they must be a JSON object")
	case len(text) > maxArgs:
		return shown, nil, badArguments(fmt.Sprintf("they are %d bytes, over the limit of %d", len(text), maxArgs))
	}
	if _, err := jsonvalue.Canonical(text); err != nil {
		return shown, nil, badArguments(err.Error())
	}
	err = json.Unmarshal(text, &shown)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type.Kind() == reflect.Interface {
		return shown, nil, badType[A](err)
	} else if err != nil {
		return shown, nil, badArguments(err.Error())
	}
	switch again, err := marshal(shown); {
	case err != nil || !bytes.Equal(again, text) && !jsonvalue.Equal(again, text):
		return shown, nil, badArguments("they change when read back from JSON, as a large integer does in a map[string]any")
	case bytes.Count(text, replaced) > bytes.Count(again, replaced):
		return shown, nil, badArguments("they hold text that is not UTF-8")
	}
	return shown, text, nil
}

// holdsAnyJSON reports whether A leaves the shape of the arguments to the model.
func holdsAnyJSON[A any]() bool {
	t := reflect.TypeFor[A]()
	return t.Kind() == reflect.Interface || t == reflect.TypeFor[json.RawMessage]()
}

func badType[A any](why error) *Error {
	return invalid("a tool's arguments must be a struct or a map that JSON can hold, and %v is not: %v", reflect.TypeFor[A](), why)
}

// marshal leaves <, > and & as they are, since people read the text and its size is limited.
func marshal(value any) (json.RawMessage, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), nil
}
