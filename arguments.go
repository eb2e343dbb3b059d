package turnstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/turnstate/turnstate/internal/input/jsonvalue"
)

// replaced is what encoding/json writes for a byte that is not UTF-8. It does not escape a real U+FFFD.
var replaced = []byte(`\ufffd`)

var errNoObject = errors.New("they must be a JSON object")

// asShown returns the JSON that the approver is shown, and args as read back from
// it. So the function gets no unexported field, and no change made while it waits.
func asShown[A any](args A) (shown A, text json.RawMessage, err error) {
	text, err = marshal(args)
	if string(text) == "null" { // a nil map
		text = []byte("{}")
	}
	switch {
	case err != nil:
		return shown, nil, err
	case text[0] != '{':
		return shown, nil, errNoObject
	case len(text) > maxArgs:
		return shown, nil, fmt.Errorf("they are %d bytes, over the limit of %d", len(text), maxArgs)
	}
	_, err = jsonvalue.Canonical(text)
	if err := cmp.Or(err, json.Unmarshal(text, &shown)); err != nil {
		return shown, nil, err
	}
	again, err := marshal(shown)
	switch {
	case err != nil || !bytes.Equal(again, text) && !jsonvalue.Equal(again, text):
		return shown, nil, errors.New("they change when read back from JSON, as a large integer does in a map[string]any")
	case bytes.Count(text, replaced) > bytes.Count(again, replaced):
		return shown, nil, errors.New("they hold text that is not UTF-8")
	}
	return shown, text, nil
}

// notShown says whose fault an error of [asShown] is. One of the value is the
// model's to correct, and one of its type is the program's.
func notShown[A any](err error) *Error {
	_, unwritable := errors.AsType[*json.UnsupportedTypeError](err)
	wrong, unreadable := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case unwritable, unreadable && wrong.Type.Kind() == reflect.Interface:
		return badType[A](err)
	case errors.Is(err, errNoObject) && !holdsAnyJSON[A]():
		return badType[A](errors.New("it is no JSON object"))
	}
	return badArguments(err.Error())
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
