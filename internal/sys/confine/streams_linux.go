package confine

import (
	"errors"
	"io"
	"os"
	"reflect"
	"time"
)

// streams connects a command's standard streams to the caller's.
type streams struct {
	theirs []*os.File // ours to close once the supervisor has them
	pipes  []*os.File
	copied chan error
}

func (s *streams) open(files Files) ([]*os.File, error) {
	s.copied = make(chan error, 2)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	s.theirs = append(s.theirs, null)
	standard := []*os.File{null, null, null}
	if files.Stdin != nil {
		standard[0] = files.Stdin
	}
	if files.Stdout != nil {
		standard[1], err = s.output(files.Stdout)
	}
	switch {
	case err != nil || files.Stderr == nil:
	case reflect.ValueOf(files.Stderr).Comparable() && files.Stderr == files.Stdout:
		standard[2] = standard[1] // one pipe keeps the order
	default:
		standard[2], err = s.output(files.Stderr)
	}
	return standard, err
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	if file, ok := to.(*os.File); ok {
		return file, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.pipes = append(s.theirs, w), append(s.pipes, r)
	go func() {
		defer r.Close()
		_, err := io.Copy(to, r)
		s.copied <- err
	}()
	return w, nil
}

func (s *streams) handedOver() {
	for _, file := range s.theirs {
		file.Close()
	}
}

// wait returns when the output is copied. The deadline is for an unconfined
// command that has passed its pipe to a process outside.
func (s *streams) wait() (err error) {
	for _, pipe := range s.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(killDelay)) // it may be closed already
	}
	for range s.pipes {
		err = errors.Join(err, <-s.copied)
	}
	return err
}
