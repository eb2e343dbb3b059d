package legacy

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A header says where a file's columns are.
type header struct {
	offset, lines int // of what comes before it
	comma         rune
	fields        []string
	at            map[column]int
}

// findHeader takes the first line that names both ids, with any usual separator.
func findHeader(start []byte) (h header, _ error) {
	for line := range bytes.Lines(start) {
		for _, comma := range ",;\t|" {
			h.comma = comma
			h.fields, _ = h.reader(bytes.NewReader(line)).Read() // a line that is not CSV is not the header
			if h.has(session) && h.has(request) {
				return h, h.index()
			}
		}
		h.offset, h.lines = h.offset+len(line), h.lines+1
	}
	return h, errors.New("no line near the top names the columns session_id and request_id; add a header line, and save it as CSV or JSON Lines in UTF-8")
}

func (h *header) reader(r io.Reader) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = h.comma, -1, h.comma != '\t'
	return rows
}

func (h *header) has(want column) bool {
	return slices.ContainsFunc(h.fields, func(name string) bool {
		c, known := columnOf(name)
		return known && c == want
	})
}

func (h *header) index() error {
	h.at = map[column]int{}
	for i, name := range h.fields {
		if c, known := columnOf(name); known {
			if _, twice := h.at[c]; twice {
				return fmt.Errorf("line %d: the header names %s twice", h.lines+1, names[c])
			}
			h.at[c] = i
		}
	}
	h.fields = trimEmpty(h.fields)
	return nil
}

func trimEmpty(fields []string) []string {
	for len(fields) > 0 && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

// crToLF reads a file whose lines end in CR, which package csv takes for data.
type crToLF struct{ io.Reader }

func (r crToLF) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// readCSV reads r, which begins with start.
func readCSV(r io.Reader, start []byte, take func(line int, c cells) error) error {
	// The first line shows how lines end. In any other file, a CR in a field is kept.
	first, _, _ := bytes.Cut(start, []byte("\n"))
	if bytes.ContainsRune(bytes.TrimRight(first, "\r"), '\r') {
		r, start = crToLF{r}, bytes.ReplaceAll(start, []byte("\r"), []byte("\n"))
	}
	h, err := findHeader(start)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, r, int64(h.offset)); err != nil {
		return err
	}
	bounded := &io.LimitedReader{R: r}
	rows, line := h.reader(bounded), h.lines
	for {
		bounded.N = maxRow
		fields, err := rows.Read()
		bad, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case malformed:
			return fmt.Errorf("line %d: %w; put a field with quotes in quotes, and double those inside", h.lines+bad.StartLine, bad.Err)
		case bounded.N == 0:
			return fmt.Errorf("the row after line %d is over the limit of %d bytes", line, maxRow)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("after line %d: %w", line, err)
		}
		line, _ = rows.FieldPos(0)
		line += h.lines
		if err := h.row(line, fields, take); err != nil {
			return err
		}
	}
}

func (h *header) row(line int, fields []string, take func(line int, c cells) error) error {
	filled := trimEmpty(fields)
	switch {
	case len(filled) == 0 || slices.Equal(filled, h.fields): // the header, perhaps again in joined files
		return nil
	case len(fields) < len(h.fields) || len(filled) > len(h.fields):
		return fmt.Errorf("line %d: it has %d fields, and the header has %d", line, len(fields), len(h.fields))
	}
	var c cells
	for col, i := range h.at {
		c[col] = fields[i]
	}
	return take(line, c)
}
