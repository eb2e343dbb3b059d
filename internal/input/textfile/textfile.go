// Package textfile reads text as people save it: UTF-8 with or without a
// byte-order mark, or UTF-16 with one, and with either kind of line end.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"unicode/utf8"
)

// ErrEncoding is wrapped by the error for bytes that are not such text.
var ErrEncoding = errors.New("it is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8")

// A Line is one line as UTF-8, without its end.
type Line struct {
	Number int    // from 1, with blank lines counted
	Text   []byte // valid until the next line is read
}

// Lines yields each line of r that is not blank, as soon as it has arrived. A
// line over limit bytes is an error. An error names its line, and comes last.
func Lines(r io.Reader, limit int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		text := NewReader(r)
		var buf []byte
		for number, more := 1, true; more; number++ {
			var err error
			if buf, more, err = readLine(text, buf[:0], limit); err != nil {
				yield(Line{Number: number}, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if len(bytes.TrimSpace(buf)) > 0 && !yield(Line{number, buf}, nil) {
				return
			}
		}
	}
}

func readLine(r *bufio.Reader, line []byte, limit int) (_ []byte, more bool, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(line) <= limit+len("\r\n"); {
		var piece []byte
		piece, err = r.ReadSlice('\n')
		line = append(line, piece...)
	}
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	switch {
	case len(line) > limit:
		return nil, false, fmt.Errorf("it is over the limit of %d bytes", limit)
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	}
	return line, err == nil, Check(line)
}

// Read returns a whole file as UTF-8 whose lines end in "\n". Text over limit
// bytes is an error. An error names the file.
func Read(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(f), int64(limit)+1))
	switch {
	case err != nil:
	case len(text) > limit:
		err = fmt.Errorf("it is over the limit of %d bytes", limit)
	default:
		err = Check(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// Check fails with [ErrEncoding] unless text is UTF-8. It takes a NUL for the
// sign of UTF-16 that has no mark.
func Check(text []byte) error {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return ErrEncoding
	}
	return nil
}
