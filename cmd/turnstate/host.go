package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/environment"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// turnFlags are those that run and resume share.
type turnFlags struct {
	Workspace  string        `placeholder:"DIR" help:"The folder to work in. Default: the session's own, or for a new one the current folder."`
	Ask        *askMode      `placeholder:"WHO" enum:"tty,stdin,suspend,never" help:"Who answers: tty, stdin, suspend or never. Default: tty on a terminal, else never."`
	AskTimeout time.Duration `placeholder:"DURATION" help:"Close a request that is unanswered for so long, such as 90s."`
	Deny       []string      `placeholder:"PATH" sep:"none" help:"Deny reading and writing here, for the rest of the session. Repeatable."`
	Sandbox    sandbox.Kind  `placeholder:"KIND" enum:"auto,landlock,external,off" default:"auto" help:"How tools are confined: auto, landlock (weaker), external (a container does it) or off. For this start only."`
	MaxSteps   *int          `placeholder:"N" help:"Pause after so many steps. Default: 200."`
	modelFlags
	placeFlags
	mcpFlags

	rig func(*host) error // sets up the tools and the client, in the place of the flags
}

// A host runs one segment.
type host struct {
	*app
	flags    *turnFlags
	log      *log
	engine   *engine.Engine
	sandbox  *sandbox.Sandbox // nil if this machine has none
	places   *environment.Host
	admitted *environment.Place
	servers  servers
	change   engine.Change
	config   toolruntime.Config
	model    toolruntime.Model
	modelErr error // why there is no model
}

// host opens the log, has claim begin or continue a turn, and runs the segment.
func (f *turnFlags) host(a *app, how access, claim func(*host) (*engine.Segment, error)) error {
	h := &host{app: a, flags: f}
	if err := h.configure(); err != nil {
		return err
	}
	stopped, paused := signals()
	at, err := a.locate(f.Workspace)
	if err == nil {
		h.log, err = a.openAt(at, how)
	}
	if err != nil {
		return err
	}
	events := &events{app: a}
	if err = a.chooseSession(h.log); err == nil {
		err = h.start(events)
	}
	if err != nil {
		return closing(err, h.log)
	}
	var seg *engine.Segment
	if err = h.openServers(); err == nil {
		err = h.log.claim(stopped, a, func() (err error) {
			seg, err = claim(h)
			return err
		})
	}
	if err == nil {
		err = h.run(stopped, paused, seg, events)
	}
	h.closeServers()
	return closing(err, h.engine)
}

// configure checks the flags, before anything is opened.
func (h *host) configure() (err error) {
	f := h.flags
	switch {
	case f.AskTimeout < 0:
		return usagef("--ask-timeout cannot be negative")
	case f.MaxSteps != nil && *f.MaxSteps < 1:
		return usagef("--max-steps must be at least 1")
	case f.MaxSteps != nil:
		h.config.MaxSteps = *f.MaxSteps
	}
	if err := f.check(); err != nil {
		return err
	}
	h.change = engine.Change{Mode: f.Sandbox.Mode(), By: whoami()}
	if h.change.Deny, err = entries("--deny", negotiation.Read, f.Deny); err != nil {
		return err
	}
	if f.rig != nil {
		return f.rig(h)
	}
	if err := h.chooseClient(); err != nil {
		return err
	}
	if err := h.chooseTools(); err != nil {
		return err
	}
	return h.chooseServers()
}

func (h *host) start(events *events) (err error) {
	config := &h.log.config
	config.AskTimeout, config.Observe = h.flags.AskTimeout, events.observe
	config.Policy.Modes = []negotiation.Mode{h.flags.Sandbox.Mode()}
	if state, err := stateFolder(); err == nil && paths.IsDir(state) { // other workspaces' logs
		config.Policy.Deny.Paths = []negotiation.Entry{{Path: state, Access: negotiation.Read, Scope: negotiation.Subtree}}
	}
	config.Policy.Deny.Paths = append(config.Policy.Deny.Paths, h.servers.file...)
	if err := h.place(config); err != nil {
		return err
	}
	if h.engine, err = h.log.engine(h.app); err != nil {
		return err
	}
	if err := h.engine.Serve(); err != nil {
		h.warn("%v; other commands cannot reach the log until this one ends", err)
	}
	return nil
}

func (h *host) run(stopped, paused context.Context, seg *engine.Segment, events *events) error {
	ctx, stop := context.WithCancel(stopped)
	defer stop()
	if _, over := seg.Result(); !over {
		if err := cmp.Or(h.modelErr, events.begin(h.engine, stop)); err != nil {
			_, endErr := seg.End(h.ctx, negotiation.Failed, err.Error())
			return errors.Join(err, endErr)
		}
	}
	rt, err := h.runtime(ctx, seg)
	if errors.Is(err, engine.ErrStopped) {
		err = nil // the status says so
	} else if err == nil {
		if paused.Err() != nil {
			rt.Pause()
		}
		defer context.AfterFunc(paused, rt.Pause)()
		_, err = rt.Run(ctx, h.model)
	}
	result, ended := seg.Result()
	if !ended || result.Checkpoint.Seq == 0 { // the end could not be written
		return err
	}
	if printErr := events.end(h, result); err != nil || printErr != nil {
		return errors.Join(err, printErr)
	}
	return exitOf(result.Status)
}

// signals returns contexts that end on SIGINT and on SIGTERM. A second SIGINT
// leaves at once, as a crash would.
func signals() (stopped, paused context.Context) {
	stopped, stop := context.WithCancel(context.Background())
	paused, pause := context.WithCancel(context.Background())
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves stops the turn instead
	incoming := make(chan os.Signal, 4)
	signal.Notify(incoming, os.Interrupt, syscall.SIGTERM)
	go func() {
		var first time.Time
		for s := range incoming {
			switch {
			case s == syscall.SIGTERM:
				pause()
			case first.IsZero():
				first = time.Now()
				stop()
			case time.Since(first) > echo:
				os.Exit(int(exitStopped))
			}
		}
	}()
	return stopped, paused
}

// echo is how soon a SIGINT is taken for the same one, passed on by a parent.
const echo = 500 * time.Millisecond
