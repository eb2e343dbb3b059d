package environment

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/turnstate/turnstate/internal/input/dotenv"
)

// A Layer says whose variables are meant. The zero Layer is the shared one.
type Layer struct {
	// Project is any folder of the project.
	Project string
	// Bound, with Project, means the variables for bindings that carry this id.
	Bound ID
}

// A Variable describes a saved variable, without its value.
type Variable struct {
	Name   string `json:"name"`
	Secret bool   `json:"secret"`
}

type storedLayer struct {
	Plain  map[string]string `json:"plain,omitempty"`
	Secret map[string]string `json:"secret,omitempty"`
}

// A storedProject is one setting, so that its owner and variables change together.
type storedProject struct {
	Owner string                  `json:"owner,omitempty"`
	Own   storedLayer             `json:"own,omitzero"`
	Bound map[ID]storedLayer      `json:"bound,omitempty"`
	Named map[string]storedActive `json:"named,omitempty"`
}

type storedActive struct {
	ID      ID     `json:"id"`
	Release string `json:"release"`
}

func (p storedProject) reaches(who Identity) bool { return who.single() || p.Owner == who.User }

func (p storedProject) checkAccess(who Identity) error {
	if !p.reaches(who) && !who.administers() {
		return forbidden("%s does not own the project; an administrator sets its owner", who.describe())
	}
	return nil
}

func (p storedProject) layer(bound ID) storedLayer {
	if bound == "" {
		return p.Own
	}
	return p.Bound[bound]
}

func (h *Host) shared(who Identity) setting[storedLayer] {
	return settingOf[storedLayer](h.Settings, "shared", who.Tenant)
}

// project takes a name that [Project] returned. A path can be longer than a key.
func (h *Host) project(who Identity, name string) setting[storedProject] {
	return settingOf[storedProject](h.Settings, "project", who.Tenant, digest("project", name))
}

func (h *Host) editProject(ctx context.Context, who Identity, dir string, change func(*storedProject)) error {
	name, err := Project(dir)
	if err = cmp.Or(who.validate(), err); err != nil {
		return err
	}
	return h.project(who, name).edit(ctx, maxAttempts, func(p *storedProject) error {
		err := p.checkAccess(who)
		if err == nil {
			change(p)
		}
		return err
	})
}

func (l Layer) validate() error {
	switch {
	case l.Bound == "":
		return nil
	case l.Project == "":
		return errors.New("variables for bindings belong to a project; name it")
	}
	return l.Bound.validate()
}

// SetVariables replaces a layer's plain variables, or its secret ones, with those of
// the .env text, for the segments that start from now on. If it refuses a line
// it saves nothing, and its error holds no value.
//
// Administrators set the shared layer; they and its owner set a project's.
func (h *Host) SetVariables(ctx context.Context, who Identity, layer Layer, secret bool, text io.Reader) error {
	if err := cmp.Or(who.validate(), layer.validate()); err != nil {
		return err
	}
	if layer.Project == "" && !who.administers() {
		return forbidden("only an administrator sets the shared variables")
	}
	values, err := dotenv.Parse(text)
	if err != nil {
		return err
	}
	replaced := func(l storedLayer) storedLayer {
		if secret {
			return storedLayer{l.Plain, values}
		}
		return storedLayer{values, l.Secret}
	}
	if layer.Project == "" {
		return h.shared(who).edit(ctx, maxAttempts, func(l *storedLayer) error {
			*l = replaced(*l)
			return nil
		})
	}
	return h.editProject(ctx, who, layer.Project, func(p *storedProject) {
		if l := replaced(p.layer(layer.Bound)); layer.Bound == "" {
			p.Own = l
		} else {
			p.Bound = put(p.Bound, layer.Bound, l)
		}
	})
}

func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// Variables lists a layer by name. A name that is saved both ways is listed as
// secret, since that value is the one used. Anyone may list the shared layer.
func (h *Host) Variables(ctx context.Context, who Identity, layer Layer) ([]Variable, error) {
	l, err := h.readLayer(ctx, who, layer)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(l.merged()))
	list := make([]Variable, len(names))
	for i, name := range names {
		_, secret := l.Secret[name]
		list[i] = Variable{name, secret}
	}
	return list, nil
}

func (l storedLayer) merged() map[string]string {
	values := map[string]string{}
	maps.Copy(values, l.Plain)
	maps.Copy(values, l.Secret)
	return values
}

func (h *Host) readLayer(ctx context.Context, who Identity, layer Layer) (storedLayer, error) {
	if err := cmp.Or(who.validate(), layer.validate()); err != nil {
		return storedLayer{}, err
	}
	if layer.Project == "" {
		return h.shared(who).get(ctx)
	}
	name, err := Project(layer.Project)
	if err != nil {
		return storedLayer{}, err
	}
	p, err := h.project(who, name).get(ctx)
	return p.layer(layer.Bound), cmp.Or(err, p.checkAccess(who))
}

// SetOwner makes user the owner of the folder's project, if who is an
// administrator. Unless user owns it already, that deletes all of its variables, even if
// it had no owner before. It returns how many it deleted.
func (h *Host) SetOwner(ctx context.Context, who Identity, dir, user string) (deleted int, err error) {
	if err := checkName("the owner", user); err != nil {
		return 0, err
	}
	if !who.administers() {
		return 0, forbidden("only an administrator sets a project's owner")
	}
	err = h.editProject(ctx, who, dir, func(p *storedProject) {
		deleted = 0 // the edit may be retried
		if p.Owner != user {
			deleted = len(p.Own.merged())
			for _, l := range p.Bound {
				deleted += len(l.merged())
			}
			*p = storedProject{Owner: user}
		}
	})
	if err != nil {
		return 0, err
	}
	return deleted, nil
}
