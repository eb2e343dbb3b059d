package environment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

// A Host says where turns run, and with which variables. Only Settings is
// required. It is safe for concurrent use, and must not be changed or copied
// while in use.
type Host struct {
	Settings Settings
	// Provider, if set, runs every new turn in one of its environments.
	// Otherwise turns run in [engine.Turn.Workspace].
	Provider Provider
	// SwitchToWritable lets an agent in a read-only environment choose a writable one.
	SwitchToWritable bool
	// Trust says whose bindings are honoured.
	Trust Trust
	// Plane gives a bound turn its variables. By default they come from
	// Settings, and the credential is being the project's owner.
	Plane ControlPlane

	cache cache
}

// A Caller is who starts a segment, and the keys and tokens that they present. All of it is optional.
type Caller struct {
	Identity
	// Environment is for a new turn of a user who has no stored choice.
	Environment ID
	// Key, if set, must be the one that Environment was created with.
	Key Secret
	// Binding is a token from [Binding.Sign].
	Binding Secret
	// Project is the project whose variables a new turn may get, and the
	// audience of its binding. The default is the [Project] of its workspace.
	Project string
	// Credential is the caller's for that project, for [Host.Plane] to check.
	Credential Secret
}

func (c Caller) validate() error {
	switch {
	case c.Environment != "":
		return cmp.Or(c.Identity.validate(), c.Environment.validate())
	case c.Key != "":
		return errors.New("an environment's key needs its id")
	}
	return c.Identity.validate()
}

// keyFor returns the key that the caller brought for that environment, if any.
func (c Caller) keyFor(id ID) Secret {
	if id != c.Environment {
		return ""
	}
	return c.Key
}

// Begin is [engine.Engine.Begin] in the place that the caller may use. A session
// belongs to the user of its turns.
//
// If it refuses, the error is a [*lineage.Parked] and nothing has been written.
func (h *Host) Begin(ctx context.Context, eng *engine.Engine, c Caller, t engine.Turn) (*Place, error) {
	if len(t.Admission) > 0 {
		return nil, errors.New("the turn's admission bytes must be left to the environment's host")
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	signed, err := h.Trust.open(c.Binding)
	if err != nil {
		return nil, refused(err)
	}
	last, err := lastTurn(ctx, eng, t.Session)
	if err != nil {
		return nil, err
	}
	var p pass
	if last.Began != nil && t.Key != "" && t.Key == last.Began.Key {
		p, err = h.again(ctx, c, last)
	} else {
		p, err = h.first(ctx, eng, c, &t, signed, last)
	}
	if err != nil {
		return nil, refused(err)
	}
	t.Tools = p.withTools(t.Tools)
	return h.claim(ctx, t.Session, p, func(ctx context.Context) (*engine.Segment, error) { return eng.Begin(ctx, t) })
}

// Continue is [engine.Engine.Continue] where the turn began, and with its own
// user's variables as they are now. It proves everything again but a binding's
// expiry, and refuses as [Host.Begin] does. The caller must be the turn's user,
// or an administrator. For a turn in an environment, cont.Workspace is not used.
func (h *Host) Continue(ctx context.Context, eng *engine.Engine, c Caller, cont engine.Continuation) (*Place, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	last, err := lastTurn(ctx, eng, cont.Session)
	if err != nil {
		return nil, err
	}
	var p pass // with no turn, the engine says so
	if last.Began != nil {
		if p, err = h.again(ctx, c, last); err != nil {
			return nil, refused(err)
		}
	}
	cont.Tools = p.withTools(cont.Tools)
	if p.retained() {
		cont.Workspace = ""
	}
	return h.claim(ctx, cont.Session, p, func(ctx context.Context) (*engine.Segment, error) { return eng.Continue(ctx, cont) })
}

func lastTurn(ctx context.Context, eng *engine.Engine, session requestlog.SessionID) (lineage.Turn, error) {
	sum, err := eng.Summary(ctx, session)
	switch {
	case errors.Is(err, requestlog.ErrNotFound):
		return lineage.Turn{}, nil
	case err == nil && sum.Turn.Began == nil && sum.Parked != nil:
		err = sum.Parked
	}
	return sum.Turn, err
}

func refused(err error) error { return &lineage.Parked{Reason: lineage.AdmissionRefused, Err: err} }

// A pass is what was proved for one segment. The proof is made before the engine
// is called, so that no provider is asked under a session's lock, or twice.
type pass struct {
	admission
	data       []byte // the admission, as stored
	session    requestlog.SessionID
	workspace  string
	continuing bool
	variables  toolruntime.Variables
}

type passKey struct{ host *Host }

func (p pass) project() (string, error) {
	if p.Project != "" {
		return p.Project, nil
	}
	return Project(p.workspace)
}

func (p pass) withTools(names []string) []string {
	if names == nil || !p.retained() {
		return names
	}
	return append(slices.Clip(names), listTool, activeTool, switchTool)
}

func (h *Host) claim(ctx context.Context, session requestlog.SessionID, p pass, start func(context.Context) (*engine.Segment, error)) (*Place, error) {
	p.session = session
	seg, err := start(context.WithValue(ctx, passKey{h}, p))
	if err != nil {
		return nil, err
	}
	if _, over := seg.Result(); over { // its key may be that of an earlier turn
		if p.admission, err = decodeAdmission(seg.Admission()); err != nil {
			return nil, err
		}
	}
	return &Place{Segment: seg, Environment: p.Environment, host: h, admission: p.admission, variables: p.variables}, nil
}

// Admit is for [engine.Config.Admit]. It admits what [Host.Begin] or
// [Host.Continue] has just proved, and otherwise only a turn that needs no proof.
func (h *Host) Admit(ctx context.Context, a engine.Admission) error {
	p, proved := ctx.Value(passKey{h}).(pass)
	switch {
	case !proved && (len(a.Data) > 0 || h.Provider != nil || h.Trust.Required):
		return forbidden("the turn must be begun and continued through the environment's host")
	case proved && (a.Session != p.session || a.Workspace != p.workspace || a.Continuing != p.continuing || !bytes.Equal(a.Data, p.data)):
		return fmt.Errorf("the session's turn: %w; try again", ErrChanged)
	}
	return nil
}
