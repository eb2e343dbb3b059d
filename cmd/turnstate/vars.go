package main

import (
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

type varsCmd struct {
	userFlags
	Set   varsSetCmd   `cmd:"" help:"Replace a layer's plain variables, or its secret ones, from a .env file."`
	List  varsListCmd  `cmd:"" help:"List the saved names. No command shows a value."`
	Owner varsOwnerCmd `cmd:"" help:"Give this folder's project an owner. A change deletes its variables."`
}

func (*varsCmd) Help() string {
	return `Every process that a tool starts gets the shared variables, then the project's, then a binding's. A change reaches the segments that start after it.

Examples:

	turnstate vars set --project --secret .env
	turnstate vars owner alice --user root --admin`
}

type layerFlags struct {
	Shared  bool           `xor:"layer" help:"The layer that all projects get."`
	Project bool           `xor:"layer" help:"The layer of this folder's project."`
	Bound   environment.ID `xor:"layer" placeholder:"ID" help:"The project's layer for bindings that carry this id."`
}

func (f layerFlags) layer() environment.Layer {
	if f.Shared {
		return environment.Layer{}
	}
	return environment.Layer{Project: ".", Bound: f.Bound}
}

func (f layerFlags) name() string {
	switch {
	case f.Shared:
		return "shared"
	case f.Project:
		return "project"
	}
	return "bound"
}

type varsSetCmd struct {
	File string `arg:"" help:"The .env file, or - for standard input. An empty one clears them."`
	layerFlags
	Secret bool `help:"Mask the values in tool results."`
}

func (c *varsSetCmd) Run(a *app, vars *varsCmd) error {
	if c.layerFlags == (layerFlags{}) {
		return usagef("choose a layer with --shared, --project or --bound")
	}
	text, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer text.Close()
	return a.withSettings(host.Create, func(h *environment.Host) error {
		if err := h.SetVariables(a.ctx, vars.who(), c.layer(), c.Secret, text); err != nil {
			return fmt.Errorf("%s is not saved: %w", c.File, err)
		}
		return a.listLayers(h, vars.who(), c.layerFlags)
	})
}

type varsListCmd struct{ layerFlags }

func (c *varsListCmd) Run(a *app, vars *varsCmd) error {
	return a.withSettings(host.Read, func(h *environment.Host) error {
		if c.layerFlags != (layerFlags{}) {
			return a.listLayers(h, vars.who(), c.layerFlags)
		}
		err := a.listLayers(h, vars.who(), layerFlags{Shared: true}, layerFlags{Project: true})
		if errors.Is(err, environment.ErrForbidden) {
			a.warn("the project's variables are not listed: %v", err)
			return nil
		}
		return err
	})
}

func (a *app) listLayers(h *environment.Host, who environment.Identity, layers ...layerFlags) error {
	for _, l := range layers {
		list, err := h.Variables(a.ctx, who, l.layer())
		if err != nil {
			return err
		}
		if len(list) == 0 && !a.JSON {
			a.out.Linef("%-8s (none)", l.name())
		}
		for _, v := range list {
			a.report(struct {
				Type  string         `json:"type"`
				Layer string         `json:"layer"`
				Bound environment.ID `json:"bound,omitempty"`
				environment.Variable
			}{"variable", l.name(), l.Bound, v}, "%-8s %s%s", l.name(), v.Name, note(v.Secret, " (secret)"))
		}
	}
	return nil
}

type varsOwnerCmd struct {
	Owner string `arg:"" name:"user" help:"The new owner."`
}

func (c *varsOwnerCmd) Run(a *app, vars *varsCmd) error {
	project, err := environment.Project(".")
	if err != nil {
		return err
	}
	return a.withSettings(host.Create, func(h *environment.Host) error {
		deleted, err := h.SetOwner(a.ctx, vars.who(), ".", c.Owner)
		if err == nil {
			a.report(struct {
				Type    string `json:"type"`
				Project string `json:"project"`
				Owner   string `json:"owner"`
				Deleted int    `json:"deleted"`
			}{"owner", project, c.Owner, deleted}, "%s owns %s; variables deleted: %d", c.Owner, project, deleted)
		}
		return err
	})
}
