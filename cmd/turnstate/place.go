package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

// userFlags say who acts.
type userFlags struct {
	User  string `placeholder:"NAME" help:"Act as this user, on your word. Default: the single user, who owns everything."`
	Admin bool   `help:"The user is an administrator."`
}

func (f userFlags) who() environment.Identity {
	return environment.Identity{User: f.User, Admin: f.Admin}
}

// placeFlags say where a turn runs, and with which variables.
type placeFlags struct {
	userFlags
	Env    environment.ID     `placeholder:"ID" help:"Begin in this environment, unless the user has chosen one."`
	EnvKey environment.Secret `placeholder:"KEY" help:"The key that it was created with, to be checked."`
	NoEnv  bool               `help:"Begin in the workspace itself, though the user has environments."`
	trustFlags
}

// settingsAt returns the settings of a file's log. The default logs are one for
// each folder, and share theirs, so that a worktree finds its parent's variables.
func settingsAt(at location) (environment.Settings, error) {
	path := filepath.ToSlash(string(at))
	if state, err := stateFolder(); err == nil && strings.HasPrefix(path, state+"/") {
		return environment.File(state + "/shared")
	}
	if folder := filepath.Dir(path); !paths.IsDir(folder) {
		return nil, fmt.Errorf("the log's folder %s does not exist; make it first", folder)
	}
	return environment.File(path)
}

// hostOf returns a host whose environments are folders. They lie beside the state
// folder, since no tool may enter that.
func hostOf(settings environment.Settings) *environment.Host {
	var folder string // without one, only creating fails
	if state, err := stateFolder(); err == nil {
		folder = state + "-environments"
	}
	return &environment.Host{Settings: settings, Provider: environment.Local(settings, folder)}
}

// withSettings runs a command that needs no record. It does not open a file's
// log, which a host may be holding.
func (a *app) withSettings(how access, do func(*environment.Host) error) error {
	at, err := a.locate("")
	if err != nil {
		return err
	}
	if isURL(string(at)) {
		return a.withLog(how, func(l *log) error { return do(hostOf(l.Store.(environment.Settings))) })
	}
	settings, err := settingsAt(at)
	if err != nil {
		return err
	}
	return do(hostOf(settings))
}

// check reads the flags' files, before anything is opened.
func (f *placeFlags) check() error {
	switch {
	case f.EnvKey != "" && f.Env == "":
		return usagef("--env-key needs --env")
	case f.Env != "" && f.NoEnv:
		return usagef("give --env or --no-env, not both")
	}
	return f.read()
}

// place adds to the engine's config, once the log is open.
func (h *host) place(config *engine.Config) (err error) {
	settings, ok := h.log.Store.(environment.Settings)
	if !ok {
		if settings, err = settingsAt(h.log.at); err != nil {
			return err
		}
	}
	h.places = hostOf(settings)
	h.places.Trust, config.Admit = h.flags.trust, h.places.Admit
	config.Policy.Deny.Paths = append(config.Policy.Deny.Paths, h.flags.keyFiles.Paths...)
	return nil
}

func (h *host) caller() environment.Caller {
	f := h.flags
	return environment.Caller{Identity: f.who(), Environment: f.Env, Key: f.EnvKey, Binding: f.token}
}

// begin claims a turn's first segment, and completes h.config for it.
func (h *host) begin(t engine.Turn) (*engine.Segment, error) {
	retained, err := h.retained()
	if err = cmp.Or(err, h.checkOneLog()); err != nil {
		return nil, err
	}
	caller := h.caller()
	if retained {
		t.Workspace = ""
		if caller.Project, err = environment.Project(cmp.Or(h.flags.Workspace, ".")); err != nil {
			return nil, err
		}
		if h.flags.Workspace != "" && h.flags.Env == "" {
			h.warn("the user has environments, so --workspace only names the project; to work in that folder, add --no-env")
		}
	} else {
		h.places.Provider = nil
	}
	t.Tools = h.toolNames()
	return h.enter(h.places.Begin(h.ctx, h.engine, caller, t))
}

// checkOneLog keeps a binding from being spent once in each of a project's
// default logs. It is a log that knows which turns have begun.
func (h *host) checkOneLog() error {
	if h.flags.Binding == "" || h.logFlag() != "" {
		return nil
	}
	project, err := environment.Project(cmp.Or(h.flags.Workspace, "."))
	if err != nil {
		return err
	}
	at, err := h.locate(project)
	if err == nil && at != h.log.at {
		return usagef("a signed run uses its project's log; run it in %s, or name a log with --log", project)
	}
	return err
}

// retained reports whether a new turn is meant for an environment. A named user
// whose grants were all taken back is refused, and not handed the current folder.
func (h *host) retained() (bool, error) {
	if f := h.flags; f.Env != "" || f.NoEnv {
		return f.Env != "", nil
	}
	list, _, err := h.places.Environments(h.ctx, h.flags.who())
	return slices.ContainsFunc(list, func(e environment.Environment) bool { return e.CanRead || h.flags.User != "" }), err
}

// resume claims a later segment, and completes h.config for it.
func (h *host) resume(c engine.Continuation) (*engine.Segment, error) {
	c.Tools = h.toolNames()
	return h.enter(h.places.Continue(h.ctx, h.engine, h.caller(), c))
}

func (h *host) enter(p *environment.Place, err error) (*engine.Segment, error) {
	if err != nil {
		return nil, err
	}
	h.config.Warn = func(message string) { h.warn("%s", message) }
	h.config, h.admitted = p.Configure(h.config), p
	if passed := h.flags.Env; passed != "" && passed != p.Environment {
		h.warn("--env %s is not used: a stored choice beats it, and a turn stays where it began", passed)
	}
	if p.Environment != "" && !h.JSON {
		h.err.Line(display.Faint.F("in the environment %s", p.Environment))
	}
	return p.Segment, nil
}

// conclude adds to the event of a segment's end where it ran, and where the next
// turn will.
func (h *host) conclude(end *timeline.Event, r engine.Result) {
	result, err := h.admitted.Conclude(h.ctx, toolruntime.Result{Result: r})
	if err != nil {
		h.warn("the user's choice of an environment is unknown: %v", err)
	}
	end.Environment, end.Choice = string(h.admitted.Environment), string(result.Choice.Environment)
	if end.Choice != "" && end.Choice != end.Environment && !h.flags.NoEnv {
		end.Words = append(end.Words, display.Plain.F("; the next turn runs in %s", end.Choice))
	}
}
