package textfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// NewReader returns r's text less its mark, with UTF-16 turned into UTF-8. It
// leaves line ends alone, and the rest to [Check]. It waits for no more input
// than it must, since r may be a person typing.
func NewReader(r io.Reader) *bufio.Reader {
	in := bufio.NewReaderSize(r, 64<<10)
	first, err := in.Peek(1)
	if err != nil {
		return bufio.NewReader(&fromUTF16{err: err}) // a terminal reports its end only once
	}
	lead := first[0]
	marked := func(mark string) bool {
		if lead != mark[0] {
			return false
		}
		if start, _ := in.Peek(len(mark)); string(start) != mark {
			return false
		}
		_, _ = in.Discard(len(mark)) // they are buffered
		return true
	}
	switch {
	case marked("\xff\xfe"):
		return bufio.NewReader(&fromUTF16{in: in, order: binary.LittleEndian})
	case marked("\xfe\xff"):
		return bufio.NewReader(&fromUTF16{in: in, order: binary.BigEndian})
	}
	marked("\ufeff")
	return in
}

// fromUTF16 refuses half a character, where other decoders would replace it.
type fromUTF16 struct {
	in      *bufio.Reader
	order   binary.ByteOrder
	pending []byte
	err     error
}

func (u *fromUTF16) Read(p []byte) (int, error) {
	for u.err == nil && (len(u.pending) == 0 || len(u.pending) < len(p) && u.in.Buffered() >= 4) {
		var r rune
		if r, u.err = u.next(); u.err == nil {
			u.pending = utf8.AppendRune(u.pending, r)
		}
	}
	if len(u.pending) == 0 {
		return 0, u.err
	}
	n := copy(p, u.pending)
	u.pending = u.pending[:copy(u.pending, u.pending[n:])]
	return n, nil
}

func (u *fromUTF16) next() (rune, error) {
	r, err := u.unit()
	if err != nil || !utf16.IsSurrogate(r) {
		return r, err
	}
	low, err := u.unit()
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, ErrEncoding
	}
	return r, nil
}

func (u *fromUTF16) unit() (rune, error) {
	b, err := u.in.Peek(2)
	if len(b) == 1 && errors.Is(err, io.EOF) {
		return 0, ErrEncoding
	} else if err != nil {
		return 0, err
	}
	r := rune(u.order.Uint16(b))
	_, err = u.in.Discard(2)
	return r, err
}
