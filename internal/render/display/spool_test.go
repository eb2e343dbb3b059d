package display

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"testing"
)

// A stalled reader takes nothing until it is released.
type stalled struct {
	release chan struct{}
	got     bytes.Buffer
	err     error
}

func (s *stalled) Write(p []byte) (int, error) {
	<-s.release
	s.got.Write(p)
	return len(p), s.err
}

// fill writes several times what a spool keeps in memory, and returns it.
func fill(w io.Writer) []byte {
	var all bytes.Buffer
	for i := 0; all.Len() < 3*spoolMemory; i++ {
		fmt.Fprintf(io.MultiWriter(&all, w), "%10000d", i)
	}
	return all.Bytes()
}

func TestASpoolDoesNotWaitForItsReader(t *testing.T) {
	reader := &stalled{release: make(chan struct{})}
	w := NewWriter(reader)
	flush := w.Spool(func(err error) { t.Error(err) })
	want := fill(w)
	close(reader.release)
	want = append(want, fill(w)...)
	flush()
	if w.Err() != nil || !bytes.Equal(reader.got.Bytes(), want) {
		t.Errorf("got %d bytes of %d: %v", reader.got.Len(), len(want), w.Err())
	}
}

func TestASpoolWithNoFileWarnsAndLosesNothing(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	reader := &stalled{release: make(chan struct{})}
	w := NewWriter(reader)
	flush := w.Spool(func(error) { close(reader.release) })
	want := fill(w)
	flush()
	if w.Err() != nil || !bytes.Equal(reader.got.Bytes(), want) {
		t.Errorf("got %d bytes of %d: %v", reader.got.Len(), len(want), w.Err())
	}
}

func TestASpoolReportsAFailedWrite(t *testing.T) {
	reader := &stalled{release: make(chan struct{}), err: io.ErrClosedPipe}
	w := NewWriter(reader)
	flush := w.Spool(func(err error) { t.Error(err) })
	w.Linef("lost")
	close(reader.release)
	flush()
	if !errors.Is(w.Err(), io.ErrClosedPipe) {
		t.Errorf("got %v", w.Err())
	}
}
