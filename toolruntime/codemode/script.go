package codemode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/turnstate/turnstate/internal/sys/jsvm"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// A script is one run of a program. Like a program under Node.js, it is over
// when it fails, or when it has returned and none of its calls is left.
type script struct {
	child *child
	calls *calls
	// stop kills the child, and makes its cause the script's failure.
	stop        context.CancelCauseFunc
	limit, used time.Duration
	value       json.RawMessage // nil until it returns
}

func run(ctx context.Context, box *sandbox.Sandbox, call *toolruntime.Call, code string, limit time.Duration) (json.RawMessage, error) {
	alive, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	child, err := start(alive, box)
	if err != nil {
		return nil, fmt.Errorf("the script did not start: %w", err)
	}
	defer child.close()
	var names []string
	for _, spec := range call.Tools() {
		names = append(names, spec.Name)
	}
	s := &script{child: child, calls: newCalls(ctx, call, stop), stop: stop, limit: limit}
	err = s.loop(alive, jsvm.Message{Kind: jsvm.Start, Tool: strings.Join(names, ","), Body: []byte(code)})
	if err != nil {
		stop(err)
		err = context.Cause(alive) // the first cause, which may have led to this one
		if ctx.Err() != nil {
			err = fmt.Errorf("the script was cut off: %w", err)
		}
	}
	aftermath := s.calls.close()
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, aftermath)
	}
	return s.value, nil
}

func (s *script) loop(alive context.Context, next jsvm.Message) (err error) {
	for {
		if err := s.advance(next); err != nil {
			return err
		}
		s.calls.launch(alive)
		if s.calls.running == 0 && alive.Err() == nil {
			break
		}
		next, err = s.calls.next(alive)
		if err != nil {
			return err
		}
	}
	if s.value == nil {
		return errors.New("the script waits for a promise that nothing can settle")
	}
	return nil
}

// advance gives the child a message, and lets it run until it is idle. Only this
// time counts towards the script's limit.
func (s *script) advance(m jsvm.Message) error {
	began := time.Now()
	timer := time.AfterFunc(s.limit-s.used, func() {
		s.stop(fmt.Errorf("the script ran past the limit of %v of its own time; look for an endless loop", s.limit))
	})
	defer func() {
		timer.Stop()
		s.used += time.Since(began)
	}()
	if err := s.child.send(m); err != nil {
		return err
	}
	for {
		reply, err := s.child.receive()
		if err != nil || reply.Kind == jsvm.Idle {
			return err
		}
		if err := s.handle(reply); err != nil {
			return err
		}
	}
}

func (s *script) handle(m jsvm.Message) error {
	switch {
	case m.Kind == jsvm.Call:
		return s.calls.add(m)
	case m.Kind == jsvm.Failed:
		return errors.New(string(m.Body))
	case m.Kind != jsvm.Returned:
		return errors.New("the script's interpreter broke the protocol")
	case !json.Valid(m.Body):
		return errors.New("what the script returned is nested too deeply to be JSON")
	}
	s.value = m.Body
	s.calls.withdraw()
	return nil
}
