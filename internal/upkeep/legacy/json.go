package legacy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

var errNoObject = errors.New("it is not one whole JSON object; put each row on a line of its own, with no array around them")

func readJSON(r io.Reader, _ []byte, take func(line int, c cells) error) error {
	for line, err := range textfile.Lines(r, maxRow) {
		if err != nil {
			return err
		}
		c, err := parseObject(line.Text)
		if err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
		if err := take(line.Number, c); err != nil {
			return err
		}
	}
	return nil
}

func parseObject(text []byte) (c cells, _ error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return c, errNoObject
	}
	var seen [columns]bool
	for name, value := range fields {
		col, known := columnOf(name)
		switch {
		case !known:
			continue
		case seen[col]:
			return c, fmt.Errorf("it has %s twice", names[col])
		case json.Unmarshal(value, &c[col]) == nil: // a string or null
		case col != expansion && (value[0] == '{' || value[0] == '['):
			return c, fmt.Errorf("%s must be text or a number", names[col])
		default:
			c[col] = string(value)
		}
		seen[col] = true
	}
	return c, nil
}
