package openai

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

var errTooLong = fmt.Errorf("the response is over the limit of %d bytes, or of %d in one piece", maxStream, maxEvent)

// readReply reads server-sent events or, whatever the content type claims, one
// JSON object. It calls progress for each event, but not for a keep-alive.
func readReply(body io.Reader, progress func()) (*reply, error) {
	limited := &io.LimitedReader{R: body, N: maxStream}
	in := bufio.NewReader(limited)
	first, err := firstByte(in)
	r := new(reply)
	switch {
	case err != nil:
		err = broken(err)
	case first == '{':
		err = r.readWhole(in)
	case first == '<':
		err = errors.New("the server sent a web page; check the base URL, which often ends in /v1")
	default:
		err = r.readEvents(in, progress)
	}
	if limited.N == 0 {
		err = errTooLong
	}
	return r, err
}

func broken(cause error) error {
	return &transient{cause: fmt.Errorf("the response broke off: %w", cause)}
}

// firstByte skips white space and a byte-order mark.
func firstByte(in *bufio.Reader) (byte, error) {
	for {
		b, err := in.ReadByte()
		if err != nil {
			return 0, err
		}
		if bytes.IndexByte([]byte(" \t\r\n\ufeff"), b) < 0 {
			return b, in.UnreadByte()
		}
	}
}

func (r *reply) readWhole(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxEvent+1))
	switch {
	case err != nil:
		return broken(err)
	case len(data) > maxEvent:
		return errTooLong
	}
	if err = r.add(data); err == nil && !r.begun {
		return fmt.Errorf("the response is not a chat completion: %s", data)
	}
	return err
}

func (r *reply) readEvents(in io.Reader, progress func()) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxEvent)
	var event []byte
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if string(bytes.TrimSpace(data)) == "[DONE]" && len(event) == 0 {
			return nil
		}
		if data = bytes.TrimSpace(data); isData && len(data) > 0 {
			if event = append(append(event, data...), '\n'); len(event) > maxEvent {
				return errTooLong
			}
		}
		// Some servers put no blank line after an event of one line.
		if len(event) > 0 && (len(lines.Bytes()) == 0 || len(event) == len(data)+1 && json.Valid(event)) {
			progress()
			if err := r.add(event); err != nil {
				return err
			}
			event = event[:0]
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLong
	case r.finish != "": // only the usage or the last mark is missing
		return nil
	case err != nil:
		return broken(err)
	}
	return broken(io.ErrUnexpectedEOF)
}
