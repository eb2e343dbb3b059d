package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/confine"
	"github.com/turnstate/turnstate/negotiation"
)

// A Command is a process to start.
type Command struct {
	// Args holds the program and its arguments. A bare name is looked up by the
	// PATH in Env.
	Args []string
	// Self runs the host's own executable, with Args[0] as its name. It needs no
	// grant; one that is dynamically linked can read the system's libraries.
	Self bool
	// Dir is the working folder, an absolute path. The default is the root.
	Dir string
	// Env is the whole environment, as NAME=value. Nothing is added to it.
	Env []string
	// Boundary confines the command by its Allow and Deny, as returned by
	// [negotiation.Boundary.For]. The zero Boundary grants nothing. One that is
	// external or bypass does not confine.
	Boundary negotiation.Boundary

	// The standard streams; nil is the null device. As in os/exec, a file is
	// handed over as it is, and the caller may close its copy after Start.
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

func (c Command) validate() error {
	if len(c.Args) == 0 {
		return errors.New("the command names no program")
	}
	if slices.ContainsFunc(slices.Concat(c.Args, c.Env, []string{c.Dir}), func(s string) bool { return strings.Contains(s, "\x00") }) {
		return errors.New("the command, its folder or its environment holds a NUL")
	}
	if c.Dir != "" && !filepath.IsAbs(c.Dir) {
		return fmt.Errorf("the working folder %q must be absolute", c.Dir)
	}
	b := c.Boundary
	b.Mode = cmp.Or(b.Mode, negotiation.Managed)
	return b.Validate()
}

// A Process is a command and all that it starts. They all die when its first
// process exits, when it is killed and, on Linux, when the host dies.
type Process struct {
	notes []string
	kill  context.CancelFunc
	done  chan struct{}
	code  int
	err   error
}

// Start returns once c runs. The process is killed when ctx ends.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	b := c.Boundary
	spec := confine.Spec{
		Level: confine.Unconfined, Args: c.Args, Env: c.Env, Dir: cmp.Or(c.Dir, "/"), Self: c.Self,
		Allow: b.Allow.Paths, Deny: b.Deny.Paths, Network: b.Allow.Network && !b.Deny.Network,
	}
	switch {
	case s == nil || s.level == "":
		return nil, errors.New("the sandbox was not made by sandbox.New")
	case b.Negotiable() && s.level == confine.Unconfined:
		return nil, errors.New("the boundary is managed, but this sandbox confines nothing; use the kind auto, or give the boundary the kind's mode")
	case b.Negotiable():
		spec.Level, spec.ABI = s.level, s.abi
	}
	ctx, kill := context.WithCancel(ctx)
	running, err := confine.Start(ctx, spec, confine.Files{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr})
	if err != nil {
		kill()
		return nil, err
	}
	p := &Process{notes: running.Notes, kill: kill, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer kill()
		p.code, p.err = running.Wait()
	}()
	return p, nil
}

// Notes says, a sentence each, where the kernel could not express the boundary.
func (p *Process) Notes() []string { return slices.Clone(p.notes) }

// Kill begins to end every process of the command. It is safe at any time.
func (p *Process) Kill() { p.kill() }

// Wait returns the exit code once every process is gone and the output is
// copied. Death by a signal gives 128 plus its number, so 137 after a kill. The
// error is for a failure of the sandbox or of a writer, never of the command.
// Wait may be called any number of times, or not at all.
func (p *Process) Wait() (exitCode int, err error) {
	<-p.done
	return p.code, p.err
}
