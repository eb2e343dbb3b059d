package display

import (
	"io"
	"os"
	"sync"
)

// spoolMemory is how much unread output is kept in memory. The rest goes to a
// temporary file.
const spoolMemory = 4 << 20

// Spool makes writes return without waiting for the reader, such as a pager, so
// that the caller can finish its work and release its locks. The function that
// it returns waits until the reader has taken everything.
//
// If the temporary file cannot be written, Spool calls warn once, and writes
// wait for the reader again.
func (w *Writer) Spool(warn func(error)) (flush func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &spool{to: w.w, warn: warn}
	s.changed.L = &s.mu
	w.w = s
	var draining sync.WaitGroup
	draining.Go(s.drain)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		s.mu.Lock()
		s.closed = true
		s.changed.Broadcast()
		s.mu.Unlock()
		draining.Wait()
		w.w = s.to
		if w.err == nil {
			w.err = s.err
		}
		if s.file != nil {
			_, _ = s.file.Close(), os.Remove(s.file.Name()) // all of it has been read
		}
	}
}

// A spool is a queue of bytes: those in memory, and then file[head:tail].
type spool struct {
	to   io.Writer
	warn func(error)

	mu         sync.Mutex
	changed    sync.Cond
	memory     []byte
	file       *os.File
	head, tail int64
	noFile     bool
	closed     bool
	err        error
}

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	for s.err == nil {
		switch {
		case s.head == s.tail && len(s.memory) < spoolMemory:
			s.memory = append(s.memory, p...)
			return len(p), nil
		case s.noFile:
			s.changed.Wait()
		default:
			err := s.spill(p)
			if err == nil {
				return len(p), nil
			}
			s.noFile = true
			s.warn(err)
		}
	}
	return 0, s.err
}

func (s *spool) spill(p []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "turnstate-output-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing; Windows refuses until it is closed
	}
	if s.head == s.tail {
		s.head, s.tail = 0, 0
	}
	if _, err := s.file.WriteAt(p, s.tail); err != nil {
		return err
	}
	s.tail += int64(len(p))
	return nil
}

// drain copies the queue to the reader. It holds no lock while it writes.
func (s *spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	var chunk []byte
	for s.err == nil {
		switch {
		case len(s.memory) > 0:
			chunk, s.memory = s.memory, chunk[:0]
		case s.head < s.tail:
			chunk = append(chunk[:0], make([]byte, min(s.tail-s.head, spoolMemory))...)
			if _, err := s.file.ReadAt(chunk, s.head); err != nil {
				s.err = err
				return
			}
			s.head += int64(len(chunk))
		case s.closed:
			return
		default:
			s.changed.Wait()
			continue
		}
		s.changed.Broadcast()
		s.mu.Unlock()
		_, err := s.to.Write(chunk)
		s.mu.Lock()
		s.err = err
	}
}
