package jsvm

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"testing"
)

// FuzzRead checks that whatever is read is, byte for byte, what writing it gives.
func FuzzRead(f *testing.F) {
	f.Add([]byte("\x03\x00\x00\x00\x07\x00\x00\x00\x01\x00\x00\x00\x02t{}more"))
	f.Add([]byte("\x03\x00\x00\x00\x07\x00\x00\x00\x09\x00\x00\x00\x00cut"))
	f.Add(bytes.Repeat([]byte{0xff}, 13))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		m, err := Read(r)
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := Write(&again, m); err != nil || !bytes.Equal(again.Bytes(), data[:len(data)-r.Len()]) {
			t.Errorf("%q was read as %+v, and written as %q (%v)", data, m, again.Bytes(), err)
		}
	})
}

func TestAClaimOverTheLimitIsRefused(t *testing.T) {
	if _, err := Read(bytes.NewReader(bytes.Repeat([]byte{0xff}, 13))); !errors.Is(err, ErrMemory) {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestWhatAnInitialiserPrintsIsSkipped(t *testing.T) {
	stream := bytes.NewBufferString(strings.Repeat("a banner\n", 1000) + string(rune(greeting)))
	r := bufio.NewReader(stream)
	if err := errors.Join(Write(stream, Message{Kind: Idle}), Await(r)); err != nil {
		t.Fatal(err)
	}
	if m, err := Read(r); err != nil || m.Kind != Idle {
		t.Errorf("got %+v, %v", m, err)
	}
}
