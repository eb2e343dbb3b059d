package openai

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

// This file reads server-sent events itself. A parser that follows the standard
// would drop what servers really send: a failure in a field named "error", events
// with no blank line between them, and one JSON object in the place of a stream.

var errTooLong = fmt.Errorf("the response is over the limit of %d bytes, or of %d in one piece", maxStream, maxEvent)

// bareError matches a proxy's report, which has no field around it.
var bareError = regexp.MustCompile(`^[{[\s]*"error"\s*:`)

// readReply reads server-sent events or, whatever the content type claims, one
// JSON object. It calls progress for each event.
func readReply(body io.Reader, progress func()) (*reply, error) {
	limited := &io.LimitedReader{R: body, N: maxStream}
	lines := textfile.NewScanner(limited, maxEvent)
	var first []byte
	for len(first) == 0 && lines.Scan() {
		first = bytes.TrimSpace(lines.Bytes())
	}
	r := new(reply)
	var err error
	switch {
	case len(first) == 0:
		err = broken(lines.Err())
	case first[0] == '{', first[0] == '[':
		err = r.readWhole(lines)
	case first[0] == '<':
		err = errors.New("the server sent a web page; check the base URL, which often ends in /v1")
	default:
		err = r.readEvents(lines, progress)
	}
	if limited.N == 0 || errors.Is(lines.Err(), bufio.ErrTooLong) {
		err = errTooLong
	}
	return r, err
}

func broken(cause error) error {
	if cause == nil {
		cause = io.ErrUnexpectedEOF
	}
	return &transient{fmt.Errorf("the response broke off: %w", cause)}
}

// readWhole reads one JSON value, from the current line on.
func (r *reply) readWhole(lines *bufio.Scanner) error {
	var data []byte
	for more := true; more; more = lines.Scan() {
		data = append(append(data, lines.Bytes()...), '\n')
		if len(data) > maxEvent {
			return errTooLong
		}
	}
	if err := lines.Err(); err != nil {
		return broken(err)
	}
	if err := r.add(data); err != nil || r.begun {
		return err
	}
	return fmt.Errorf("the response is not a chat completion: %s", data)
}

// readEvents reads events, from the current line on.
func (r *reply) readEvents(lines *bufio.Scanner, progress func()) error {
	var event []byte
	failing := false // the event is named "error"
	for more := true; more; more = lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		complete := len(line) == 0
		switch string(field) {
		case "error":
			return failure(value)
		case "event":
			failing = string(value) == "error"
		case "data":
			if len(event) == 0 && string(value) == "[DONE]" {
				return nil
			}
			complete = len(event) == 0 && json.Valid(value)
			if len(value) > 0 {
				event = append(append(event, value...), '\n')
			}
		default:
			if bareError.Match(line) {
				return failure(line)
			}
		}
		switch {
		case len(event) > maxEvent:
			return errTooLong
		case !complete || len(event) == 0:
			continue
		case failing:
			return failure(event)
		}
		progress()
		if err := r.add(event); err != nil {
			return err
		}
		event = event[:0]
	}
	if r.finish != "" { // only the usage or the last mark is missing
		return nil
	}
	return broken(lines.Err())
}
