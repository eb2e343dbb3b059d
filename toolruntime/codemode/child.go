package codemode

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/turnstate/turnstate/internal/sys/jsvm"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// tightest returns box if it confines, and otherwise one that does, if any can.
func tightest(box *sandbox.Sandbox) *sandbox.Sandbox {
	if box.Kind().Mode() != negotiation.Managed {
		for _, kind := range []sandbox.Kind{sandbox.Auto, sandbox.Landlock} {
			if confining, err := sandbox.New(kind); err == nil {
				return confining
			}
		}
	}
	return box
}

// A child is the host's end of an interpreter. Its standard error is dropped,
// since a crash could print hidden data there.
type child struct {
	process *sandbox.Process
	in, out *os.File
	reader  *bufio.Reader
	greeted bool
}

// start runs an interpreter until ctx ends.
func start(ctx context.Context, box *sandbox.Sandbox) (*child, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer stdout.Close()
	process, err := box.Start(ctx, sandbox.Command{
		Args: []string{jsvm.Name}, Self: true, Stdin: stdin, Stdout: stdout,
		Boundary: negotiation.Boundary{Mode: box.Kind().Mode()},
	})
	if err != nil {
		in.Close()
		out.Close()
		return nil, err
	}
	return &child{process: process, in: in, out: out, reader: bufio.NewReader(out)}, nil
}

func (c *child) send(m jsvm.Message) error { return c.explain(jsvm.Write(c.in, m)) }

func (c *child) receive() (jsvm.Message, error) {
	if !c.greeted {
		if err := jsvm.Await(c.reader); err != nil {
			return jsvm.Message{}, c.explain(err)
		}
		c.greeted = true
	}
	m, err := jsvm.Read(c.reader)
	return m, c.explain(err)
}

// explain turns a broken pipe into the reason why the interpreter ended.
func (c *child) explain(err error) error {
	if err == nil || errors.Is(err, jsvm.ErrMemory) {
		return err
	}
	c.process.Kill()
	code, err := c.process.Wait()
	if err != nil {
		return fmt.Errorf("the script's sandbox failed: %w", err)
	}
	return fmt.Errorf("the script crashed its interpreter (exit code %d), most likely by nesting too deeply or using too much memory", code)
}

// close returns once the process is gone.
func (c *child) close() {
	c.process.Kill()
	_, _ = c.process.Wait() // the script's outcome is known by now
	c.in.Close()
	c.out.Close()
}
