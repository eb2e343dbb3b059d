package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// A ControlPlane holds the variables of bound turns. Each method must refuse a
// scope whose credential is not good for its project. It is safe for concurrent use.
type ControlPlane interface {
	// Authorize only checks the credential. It is called before every bound segment.
	Authorize(ctx context.Context, s Scope) error
	// Active returns a named environment's id and active release. It is never cached.
	Active(ctx context.Context, s Scope, name string) (id ID, release string, err error)
	// Variables returns an environment's variables. They are cached for 60 seconds, for
	// an equal scope only.
	Variables(ctx context.Context, s Scope, id ID) (map[string]string, error)
}

// A Scope identifies a caller, a project, and the caller's credential for it.
type Scope struct {
	Tenant, User string // the turn's
	Project      string
	Credential   Secret
}

// bound checks the credential of a turn that has a binding, and returns the
// variables that the binding gives.
func (h *Host) bound(ctx context.Context, who Identity, credential Secret, b *storedBinding) (map[string]string, error) {
	if b == nil {
		return nil, nil
	}
	if err := b.validate(); err != nil { // it may have come from the log
		return nil, badBinding(err)
	}
	plane, s := h.Plane, Scope{who.Tenant, who.User, b.Audience[0], credential}
	if plane == nil {
		plane = settingsPlane{h}
	}
	if err := plane.Authorize(ctx, s); err != nil {
		return nil, fmt.Errorf("checking the caller's credential for the project: %w", err)
	}
	if b.Source.Kind == FromEnvironment {
		id, release, err := plane.Active(ctx, s, b.Source.Name)
		if err != nil {
			return nil, fmt.Errorf("looking up the environment %q: %w", b.Source.Name, err)
		}
		if id != b.Environment || release != b.Source.Release {
			return nil, badBinding(fmt.Errorf("the environment %q no longer has the signed id and release", b.Source.Name))
		}
	}
	var values map[string]string
	var err error
	switch {
	case b.Environment == "":
	case h.Plane == nil: // as cheap as a cache, and a saved change must reach the next segment
		values, err = plane.Variables(ctx, s, b.Environment)
	default:
		values, err = h.cache.get(ctx, plane, s, b.Environment)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the variables of %s: %w", b.Environment, err)
	}
	return values, nil
}

// settingsPlane is the control plane of a host that has no other.
type settingsPlane struct{ host *Host }

func (p settingsPlane) read(ctx context.Context, s Scope) (storedProject, error) {
	if s.Credential != "" {
		return storedProject{}, errors.New("this host has no control plane that could check a credential")
	}
	who := Identity{Tenant: s.Tenant, User: s.User}
	project, err := p.host.project(who, s.Project).get(ctx)
	if err == nil && !project.reaches(who) {
		return storedProject{}, forbidden("%s does not own the project; an administrator sets its owner", who.describe())
	}
	return project, err
}

func (p settingsPlane) Authorize(ctx context.Context, s Scope) error {
	_, err := p.read(ctx, s)
	return err
}

func (p settingsPlane) Active(ctx context.Context, s Scope, name string) (ID, string, error) {
	project, err := p.read(ctx, s)
	active, ok := project.Named[name]
	if err == nil && !ok {
		err = errors.New("the project has none of that name; activate a release in it first")
	}
	return active.ID, active.Release, err
}

func (p settingsPlane) Variables(ctx context.Context, s Scope, id ID) (map[string]string, error) {
	project, err := p.read(ctx, s)
	layer, ok := project.Bound[id]
	if err == nil && !ok {
		err = errors.New("the project has saved none under that id; save them first")
	}
	return layer.merged(), err
}

// Activate records, for a host with no Plane, that the project's environment of
// this name has the layer's id and runs this release. A binding whose source is
// that name must have both. Whoever may set the layer may do this.
func (h *Host) Activate(ctx context.Context, who Identity, layer Layer, name, release string) error {
	err := cmp.Or(layer.Bound.validate(), layer.validate(), checkName("the name", name), checkName("the release", release))
	if err != nil {
		return err
	}
	return h.editProject(ctx, who, layer.Project, func(p *storedProject) {
		p.Named = put(p.Named, name, storedActive{layer.Bound, release})
	})
}
