package main

import (
	"cmp"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

type envCmd struct {
	userFlags
	Create envCreateCmd `cmd:"" help:"Make an environment, or find the one that has this key."`
	List   envListCmd   `cmd:"" help:"List the user's environments."`
	Grant  envGrantCmd  `cmd:"" help:"Set what a user may do in an environment."`
	Use    envUseCmd    `cmd:"" help:"Choose where the user's next turns run."`
}

func (*envCmd) Help() string {
	return `An environment is a workspace that outlives a turn. Once a user has one, "turnstate run" works there unless it is given --no-env.

Examples:

	turnstate env create dev --key ticket-41 --user alice
	turnstate env grant env-3f9a12c07be4 bob --access read --user root --admin
	turnstate env use env-3f9a12c07be4 --user bob`
}

type envCreateCmd struct {
	Name string             `arg:"" help:"What people and the agent call it."`
	Key  environment.Secret `required:"" placeholder:"KEY" help:"Your idempotency key. One key gives one environment."`
}

func (c *envCreateCmd) Run(a *app, env *envCmd) error {
	return a.withSettings(host.Create, func(h *environment.Host) error {
		e, err := h.Create(a.ctx, env.who(), c.Name, c.Key)
		if err != nil {
			return err
		}
		if !e.Usable {
			a.warn("the environment that has this key is %s; for a new one, give a new key", e.Status)
		}
		a.report(struct {
			Type string `json:"type"`
			environment.Environment
		}{"environment", e}, "%s", e.ID)
		return nil
	})
}

type envListCmd struct{}

func (*envListCmd) Run(a *app, env *envCmd) error {
	return a.withSettings(host.Read, func(h *environment.Host) error {
		list, choice, err := h.Environments(a.ctx, env.who())
		if err == nil && len(list) == 0 && !a.JSON {
			a.out.Linef(`the user has no environment; "turnstate env create" makes one`)
		}
		for _, e := range list {
			access, chosen := environment.NoAccess, e.ID == choice.Environment
			if e.CanWrite {
				access = environment.ReadWrite
			} else if e.CanRead {
				access = environment.ReadOnly
			}
			a.report(struct {
				Type string `json:"type"`
				environment.Environment
				Chosen bool `json:"chosen"`
			}{"environment", e, chosen}, "%s  %-11s  %-5s  %s%s", e.ID, e.Status, access, e.Name, note(chosen, " (chosen)"))
		}
		return err
	})
}

type envGrantCmd struct {
	ID      environment.ID     `arg:"" help:"The environment's id."`
	Grantee string             `arg:"" name:"user" help:"Who gets the grant. An empty name is the single user."`
	Access  environment.Access `enum:"write,read,none" default:"write" help:"write, read, or none to take the grant back."`
}

func (c *envGrantCmd) Run(a *app, env *envCmd) error {
	return a.withSettings(host.Edit, func(h *environment.Host) error {
		err := h.Grant(a.ctx, env.who(), c.ID, c.Grantee, c.Access)
		if err == nil {
			a.report(struct {
				Type   string             `json:"type"`
				ID     environment.ID     `json:"id"`
				User   string             `json:"user"`
				Access environment.Access `json:"access"`
			}{"grant", c.ID, c.Grantee, c.Access}, "%s's access to %s: %s", cmp.Or(c.Grantee, "the single user"), c.ID, c.Access)
		}
		return err
	})
}

type envUseCmd struct {
	ID   environment.ID `arg:"" optional:"" help:"The environment's id."`
	None bool           `help:"Forget the choice."`
}

func (c *envUseCmd) Run(a *app, env *envCmd) error {
	if c.None == (c.ID != "") {
		return usagef("give an environment's id, or --none")
	}
	return a.withSettings(host.Edit, func(h *environment.Host) error {
		_, choice, err := h.Environments(a.ctx, env.who())
		if err == nil {
			choice.Environment = c.ID
			choice, err = h.Use(a.ctx, env.who(), choice)
		}
		if err == nil {
			a.report(struct {
				Type string `json:"type"`
				environment.Choice
			}{"choice", choice}, "chosen: %s", cmp.Or(c.ID, "(none)"))
		}
		return err
	})
}
