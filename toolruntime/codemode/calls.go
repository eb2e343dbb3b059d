package codemode

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/turnstate/turnstate/internal/sys/jsvm"
	"github.com/turnstate/turnstate/toolruntime"
)

// calls holds a script's hidden calls, from when it makes them until it is
// handed their results.
type calls struct {
	outer *toolruntime.Call
	halt  func(error) // ends the script
	// halted means that the turn cannot go on, so the runtime decides what
	// becomes of the calls in flight: a suspension lets them finish.
	halted atomic.Bool

	working, asking context.Context
	abort           context.CancelFunc
	// withdraw aborts the script's current and future requests. It is called when
	// the script returns, since nothing should then wait for a person.
	withdraw context.CancelFunc

	queue   []jsvm.Message
	queued  int // bytes
	results chan jsvm.Message

	made, running, finished int
}

func newCalls(ctx context.Context, outer *toolruntime.Call, halt func(error)) *calls {
	c := &calls{outer: outer, halt: halt, results: make(chan jsvm.Message, maxRunning)}
	c.working, c.abort = context.WithCancel(ctx)
	c.asking, c.withdraw = context.WithCancel(c.working)
	return c
}

func (c *calls) add(m jsvm.Message) error {
	c.made++
	c.queued += m.Size()
	switch {
	case c.made > maxCalls:
		return fmt.Errorf("the script went over the limit of %d calls; split the work among several scripts", maxCalls)
	case c.queued > jsvm.MaxMemory:
		return jsvm.ErrMemory
	}
	c.queue = append(c.queue, m)
	return nil
}

// launch starts as many calls as may run, oldest first.
func (c *calls) launch(alive context.Context) {
	for len(c.queue) > 0 && c.running < maxRunning && alive.Err() == nil {
		m := c.queue[0]
		c.queue[0], c.queue = jsvm.Message{}, c.queue[1:]
		c.queued -= m.Size()
		c.running++
		go c.invoke(m)
	}
}

func (c *calls) invoke(m jsvm.Message) {
	ctx := c.working
	if m.Tool == "request_boundary" {
		ctx = c.asking
	}
	r, err := c.outer.Invoke(ctx, m.Tool, m.Body)
	if err != nil {
		c.halted.Store(true)
		c.halt(err)
	}
	c.results <- jsvm.Message{Kind: jsvm.Result, ID: m.ID, Body: r.Content}
}

// next waits for a result. It fails if the script has been ended.
func (c *calls) next(alive context.Context) (m jsvm.Message, err error) {
	select {
	case m = <-c.results:
		c.running--
		c.finished++
	case <-alive.Done():
	}
	return m, context.Cause(alive)
}

// close ends the calls that are left, and says what a failed script had done.
func (c *calls) close() (aftermath string) {
	defer c.abort()
	if !c.halted.Load() {
		c.abort()
	}
	for range c.running {
		<-c.results
	}
	if c.finished+c.running == 0 {
		return ""
	}
	return fmt.Sprintf("\nOf its calls, %d had finished and %d were under way. Check what is done before you repeat any.", c.finished, c.running)
}
