package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turnstate/turnstate/internal/input/jsonvalue"
)

// These check what a caller gives. Each error is an [ErrInvalid].

func within(what string, size, limit int) error {
	if size > limit {
		return as(ErrInvalid, as(ErrTooLarge, fmt.Errorf("%s: %d bytes is over the limit of %d", what, size, limit)))
	}
	return nil
}

// compactJSON returns a copy of one JSON value with no white space between its parts.
func compactJSON(what string, text []byte, limit int) (json.RawMessage, error) {
	if err := within(what, len(text), limit); err != nil {
		return nil, err
	}
	var b bytes.Buffer
	if err := json.Compact(&b, text); err != nil {
		return nil, as(ErrInvalid, fmt.Errorf("%s: it is not JSON: %w", what, err))
	}
	return b.Bytes(), nil
}

// valueOf is [jsonvalue.Canonical] for a value that may be absent.
func valueOf(what string, text []byte) (string, error) {
	if len(text) == 0 {
		return "", nil
	}
	value, err := jsonvalue.Canonical(text)
	if err != nil {
		return "", as(ErrInvalid, fmt.Errorf("%s: %w", what, err))
	}
	return string(value), nil
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return as(ErrInvalid, errors.New(problem))
}

func plainText(what, text string, limit int) error {
	if len(text) > limit {
		return as(ErrInvalid, fmt.Errorf("%s is %d bytes, over the limit of %d", what, len(text), limit))
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return as(ErrInvalid, fmt.Errorf("%s must be UTF-8 with no NUL", what))
	}
	return nil
}

// inRange accepts zero, which means the default.
func inRange(what string, d, most time.Duration) error {
	if d != 0 && (d < time.Second || d > most) {
		return as(ErrInvalid, fmt.Errorf("%s is %v, and must be from 1s to %v", what, d, most))
	}
	return nil
}
