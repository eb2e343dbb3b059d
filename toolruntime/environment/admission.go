package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// An admission says where a turn runs and for whom, and is stored in its first record. It holds no key,
// token or value. The zero admission is stored as no bytes, so the single user's
// plain turn can be continued by any host.
type admission struct {
	Tenant      string `json:"tenant,omitempty"`
	User        string `json:"user,omitempty"`
	Project     string `json:"project,omitempty"` // if it is not the workspace's
	Environment ID     `json:"environment,omitempty"`
	ReadOnly    bool   `json:"read_only,omitempty"`
	// Choosing means that the turn runs nowhere, and can only choose.
	Choosing bool           `json:"choosing,omitempty"`
	Binding  *storedBinding `json:"binding,omitempty"`
}

func decodeAdmission(data []byte) (a admission, err error) {
	if len(data) > 0 {
		if a, err = decode[admission](data); err != nil {
			// Not wrapped: the bytes are verified, and may be another hook's.
			err = errors.New("the session's turn was admitted by another kind of host, or a later release; use that one")
		}
	}
	return a, err
}

func (a admission) who() Identity  { return Identity{Tenant: a.Tenant, User: a.User} }
func (a admission) retained() bool { return a.Environment != "" || a.Choosing }

func (a admission) checkUser(who Identity) error {
	if who.Tenant != a.Tenant || who.User != a.User {
		return forbidden("the session is not that of %s; act as its own user, or start another session", who.describe())
	}
	return nil
}

var errUnbound = forbidden("this host runs only turns that have a signed binding")

// first checks a new turn, and sets its workspace and admission bytes.
func (h *Host) first(ctx context.Context, eng *engine.Engine, c Caller, t *engine.Turn, signed *storedBinding, last lineage.Turn) (p pass, err error) {
	p.admission = admission{Tenant: c.Tenant, User: c.User, Project: c.Project, Binding: signed}
	if signed != nil {
		err = signed.admits(*t)
	} else if h.Trust.Required {
		err = errUnbound
	}
	if err == nil && last.Began != nil {
		err = h.leave(ctx, eng, c, t, last)
	}
	if err == nil && (!t.NoWorkspace || t.Workspace != "") {
		err = h.locate(ctx, c, t.Workspace, &p)
	}
	if err == nil && signed != nil {
		err = signed.checkAudience(p)
	}
	if err == nil {
		p.variables, err = h.load(ctx, c.Credential, p)
	}
	if err == nil && p.admission != (admission{}) {
		p.data, err = encode(p.admission)
	}
	t.Workspace, t.Admission = p.workspace, p.data
	if p.ReadOnly {
		t.Change.Deny.Paths = append(slices.Clip(t.Change.Deny.Paths), noWriting(p.workspace))
	}
	return p, err
}

func noWriting(workspace string) negotiation.Entry {
	return negotiation.Entry{Path: workspace, Access: negotiation.Write, Scope: negotiation.Subtree}
}

// leave checks that the caller owns the session, and sets what t inherits from its last turn.
func (h *Host) leave(ctx context.Context, eng *engine.Engine, c Caller, t *engine.Turn, last lineage.Turn) error {
	before, err := decodeAdmission(last.Began.Admission)
	if err == nil {
		err = before.checkUser(c.Identity)
	}
	if err != nil {
		return err
	}
	if t.Workspace == "" && !t.NoWorkspace && h.Provider == nil && !before.retained() {
		t.Workspace, t.NoWorkspace = last.Began.Workspace, last.Began.Workspace == ""
	}
	if !before.ReadOnly {
		return nil
	}
	// Deny entries outlive a turn, and the one for its grant must not. Lifting
	// takes every entry for that path, so the others are put back.
	b, err := eng.Boundary(ctx, t.Session)
	ours := noWriting(last.Began.Workspace)
	others := slices.DeleteFunc(slices.Clone(b.Deny.Paths), func(e negotiation.Entry) bool { return e.Path != ours.Path || e == ours })
	t.Change.Lift.Paths = append(slices.Clip(t.Change.Lift.Paths), ours)
	t.Change.Deny.Paths = slices.Concat(t.Change.Deny.Paths, others)
	return err
}

// locate decides where a new turn runs.
func (h *Host) locate(ctx context.Context, c Caller, workspace string, p *pass) (err error) {
	switch {
	case h.Provider == nil && c.Environment != "":
		return errors.New("this host has no provider of environments")
	case h.Provider == nil && workspace == "":
		return errors.New("the turn needs a workspace")
	case h.Provider == nil:
		if p.workspace, err = paths.Resolve("", workspace); err == nil && !paths.IsDir(p.workspace) {
			err = fmt.Errorf("the workspace %s is not a folder", p.workspace)
		}
		return err
	case workspace != "":
		return errors.New("the turn runs in an environment, so it cannot name a workspace")
	}
	u, err := h.user(c.Identity).get(ctx)
	if err != nil {
		return err
	}
	id, granted := cmp.Or(u.Chosen, c.Environment), u.granted()
	if id == "" && len(granted) == 1 {
		id = granted[0]
	}
	cause := forbidden("%s has no usable grant; create an environment, or have an administrator grant one", c.describe())
	if id != "" {
		if p.workspace, cause = h.enter(ctx, c.Identity, u, id, c.keyFor(id)); cause == nil {
			p.Environment, p.ReadOnly = id, u.Grants[id] != ReadWrite
		}
		// The agent may choose again only if a stored choice has become unusable.
		if cause == nil || u.Chosen == "" || c.keyFor(id) != "" || statusOf(cause) == Unreachable {
			return cause
		}
	}
	for _, other := range slices.DeleteFunc(granted, func(other ID) bool { return other == id }) {
		if _, err := h.enter(ctx, c.Identity, u, other, ""); err == nil {
			p.Choosing = true
			p.workspace, err = nowhere()
			return err
		} else if statusOf(err) == Unreachable {
			cause = err
		}
	}
	return cause
}

// nowhere returns the empty folder that stands as the workspace of a turn that
// can only choose. No tool of such a turn touches a file.
func nowhere() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("turnstate-%d", os.Getuid()), "nowhere")
	if err := paths.MakePrivate(dir); err != nil {
		return "", err
	}
	return paths.Resolve("", dir)
}

// again repeats the checks of the session's last turn, for another segment.
func (h *Host) again(ctx context.Context, c Caller, last lineage.Turn) (p pass, err error) {
	p = pass{data: last.Began.Admission, workspace: last.Began.Workspace, continuing: true}
	if p.admission, err = decodeAdmission(p.data); err != nil {
		return p, err
	}
	if err := p.checkUser(c.Identity); err != nil && (!c.administers() || c.Tenant != p.Tenant) {
		return p, err
	}
	switch {
	case c.Binding != "" && (p.Binding == nil || p.Binding.Token != tokenDigest(c.Binding)):
		return p, forbidden("the turn did not begin with this binding, and cannot take another; sign a new turn")
	case last.Status.Over():
		return p, nil // nothing will run
	case h.Trust.Required && p.Binding == nil:
		return p, errUnbound
	case p.Choosing:
		_, err = nowhere() // a restart may have emptied the temporary folder
	case p.Environment != "":
		err = h.reenter(ctx, c.keyFor(p.Environment), p)
	}
	if err == nil {
		p.variables, err = h.load(ctx, c.Credential, p)
	}
	return p, err
}

func (h *Host) reenter(ctx context.Context, key Secret, p pass) error {
	u, err := h.user(p.who()).get(ctx)
	if err != nil {
		return err
	}
	switch workspace, err := h.enter(ctx, p.who(), u, p.Environment, key); {
	case err != nil:
		return err
	case workspace != p.workspace:
		return forbidden("the environment %s has moved since the turn began; begin a new turn", p.Environment)
	case !p.ReadOnly && u.Grants[p.Environment] != ReadWrite:
		return forbidden("the turn could write in %s, and its user now may only read; begin a new turn", p.Environment)
	}
	return nil
}

// load takes the snapshot of a segment's variables.
func (h *Host) load(ctx context.Context, credential Secret, p pass) (v toolruntime.Variables, err error) {
	who := p.who()
	bound, err := h.bound(ctx, who, credential, p.Binding)
	if err != nil || p.Choosing {
		return v, err
	}
	shared, err := h.shared(who).get(ctx)
	if err != nil {
		return v, err
	}
	v = v.With("shared", shared.Plain, shared.Secret)
	if p.workspace == "" {
		return v.With("binding's", nil, bound), nil
	}
	if !paths.IsDir(p.workspace) {
		return v, nil // the engine parks the turn, and says why
	}
	name, err := p.project()
	if err != nil {
		return v, err
	}
	project, err := h.project(who, name).get(ctx)
	if p.Binding != nil && p.Binding.Environment == "" {
		project.Own.Secret = nil
	}
	if project.reaches(who) {
		v = v.With("project", project.Own.Plain, project.Own.Secret)
	}
	return v.With("binding's", nil, bound), err
}
