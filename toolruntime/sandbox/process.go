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
	// Env is the whole environment, as NAME=value. Nothing is added to it but the
	// variables that name the proxy, if hosts are granted, and those of TempDir.
	Env []string
	// Boundary confines the command by its Allow and Deny, as returned by
	// [negotiation.Boundary.For]. The zero Boundary grants nothing. One that is
	// external or bypass does not confine.
	Boundary negotiation.Boundary

	// The standard streams; nil is the null device. As in os/exec, a file is
	// handed over as it is, and the caller may close its copy after Start.
	Stdin          *os.File
	Stdout, Stderr io.Writer

	// Workspace, if set, is the turn's. The command then cannot write what would
	// make the person's own git run a program, in any repository that this folder
	// is in or lists. Its own .git/hooks and .git/config are left to Boundary,
	// which denies them by default.
	Workspace string
	// TempDir, if set, is the session's private temporary folder. A confined
	// command then keeps there its /tmp, its caches and a git config with the
	// person's name, and can read the host's certificate authorities.
	TempDir string
}

func (c Command) validate() error {
	if len(c.Args) == 0 {
		return errors.New("the command names no program")
	}
	if slices.ContainsFunc(slices.Concat(c.Args, c.Env, []string{c.Dir, c.Workspace, c.TempDir}), func(s string) bool { return strings.Contains(s, "\x00") }) {
		return errors.New("the command, its folder or its environment holds a NUL")
	}
	for _, dir := range []string{c.Dir, c.Workspace, c.TempDir} {
		if dir != "" && !filepath.IsAbs(dir) {
			return fmt.Errorf("the folder %q must be absolute", dir)
		}
	}
	b := c.Boundary
	b.Mode = cmp.Or(b.Mode, negotiation.Managed)
	return b.Validate()
}

// A Process is a command and all that it starts. They all die when its first
// process exits, when it is killed and, on Linux, when the host dies.
type Process struct {
	launch    *launch
	kill      context.CancelFunc
	terminate func()
	done      chan struct{}

	// These are set when done is closed.
	code     int
	err      error
	disarmed []string
}

// Start returns once c runs. The process is killed when ctx ends.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	return s.start(ctx, c, nil)
}

// start is given more names by which the command may spell granted paths.
func (s *Sandbox) start(ctx context.Context, c Command, names []string) (*Process, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	l, err := s.newLaunch(c, names)
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	running, err := l.start(ctx, kill)
	if err != nil {
		kill()
		return nil, err
	}
	p := &Process{launch: l, kill: kill, terminate: running.Terminate, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer kill()
		p.code, p.err = running.Wait()
		p.disarmed = l.finish()
	}()
	return p, nil
}

// Notes says, a sentence each, where the kernel could not express the boundary and
// which hosts the command was refused. Once it has ended, it also says which of
// the hooks and git settings that it left were put out of force.
func (p *Process) Notes() []string {
	notes := slices.Concat(p.launch.notes, p.launch.networkNotes())
	select {
	case <-p.done:
		return append(notes, p.disarmed...)
	default:
		return notes
	}
}

// Terminate asks the command to exit, by SIGTERM to its process group. It does
// nothing on Windows, or once the command has ended.
func (p *Process) Terminate() {
	select {
	case <-p.done:
	default:
		p.terminate()
	}
}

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
