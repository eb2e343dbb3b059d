package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/input/signkey"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

type bindingCmd struct {
	Keygen   bindingKeygenCmd   `cmd:"" help:"Make a pair of signing keys."`
	Sign     bindingSignCmd     `cmd:"" help:"Print a binding for one turn of this folder's project. Needs --session."`
	Activate bindingActivateCmd `cmd:"" help:"Record the id and active release of one of the project's named environments."`
}

func (*bindingCmd) Help() string {
	return `A binding is a signed token that permits one turn and says which variables it gets. Keep the private key out of every workspace.

Examples:

	turnstate binding keygen ~/plane
	turnstate binding sign --key ~/plane.key --session s --turn-key m1 --branch main --bound prod Deploy > run.jws
	turnstate run --binding run.jws --trust ~/plane.pub Deploy`
}

type bindingKeygenCmd struct {
	Name string `arg:"" optional:"" help:"The keys go to NAME.key and NAME.pub. Default: \"binding\" in your state folder, which no tool can read."`
}

func (c *bindingKeygenCmd) Run(a *app) error {
	if c.Name == "" {
		state, err := host.StateFolder()
		if err == nil {
			err = os.MkdirAll(state, 0o700)
		}
		if err != nil {
			return fmt.Errorf("finding a place for the keys: %w; give a name", err)
		}
		c.Name = state + "/binding"
	}
	private, public := c.Name+".key", c.Name+".pub"
	key, err := signkey.Generate(private, public)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; choose another name", err)
	} else if err != nil {
		return err
	}
	a.report(struct {
		Type    string `json:"type"`
		KeyID   string `json:"key_id"`
		Private string `json:"private"`
		Public  string `json:"public"`
	}{"key", signkey.ID(key), private, public}, "wrote %s and %s, with the key id %s", private, public, signkey.ID(key))
	return nil
}

type issuerFlag struct {
	Issuer string `placeholder:"NAME" default:"turnstate" help:"The issuer of bindings. Default: turnstate."`
}

type bindingSignCmd struct {
	Prompt      string             `arg:"" help:"The turn's message, exactly as run will get it."`
	Key         string             `required:"" placeholder:"FILE" help:"The private key."`
	KeyID       string             `placeholder:"ID" help:"Its id. Default: its JWK thumbprint."`
	TurnKey     requestlog.TurnKey `required:"" placeholder:"KEY" help:"The turn's key."`
	Branch      string             `placeholder:"NAME" help:"The source is this branch."`
	Release     string             `placeholder:"ID" help:"The source is this release."`
	Environment string             `placeholder:"NAME" help:"The source is this named environment. Needs --release and --bound."`
	Bound       environment.ID     `placeholder:"ID" help:"The id whose variables the turn gets."`
	TTL         time.Duration      `placeholder:"DURATION" default:"5m" help:"How long it is valid for beginning its turn. Default: 5m."`
	issuerFlag
}

func (c *bindingSignCmd) Run(a *app) error {
	source := environment.Source{Kind: environment.FromRelease, Name: cmp.Or(c.Branch, c.Environment), Release: c.Release}
	switch {
	case a.Session == "":
		return usagef("a binding needs --session")
	case (c.Branch == "") == (c.Release == ""), c.Environment != "" && (c.Branch != "" || c.Bound == ""):
		return usagef("give one source: --branch, --release, or --environment with --release and --bound")
	case c.Branch != "":
		source.Kind = environment.FromBranch
	case c.Environment != "":
		source.Kind = environment.FromEnvironment
	}
	key, keyErr := signkey.Private(c.Key)
	project, err := environment.Project(".")
	if err = errors.Join(keyErr, err); err != nil {
		return err
	}
	now := time.Now()
	token, err := environment.Binding{
		Issuer: c.Issuer, Project: project, Session: a.Session, Key: c.TurnKey, Input: c.Prompt,
		Issued: now, Expires: now.Add(c.TTL), Source: source, Environment: c.Bound,
	}.Sign(key, cmp.Or(c.KeyID, signkey.ID(key.Public().(ed25519.PublicKey))))
	if err != nil {
		return usagef("the binding is not signed: %w", err)
	}
	a.report(struct {
		Type  string `json:"type"`
		Token string `json:"token"`
	}{"binding", string(token)}, "%s", string(token))
	return nil
}

type bindingActivateCmd struct {
	Name    string         `arg:"" help:"The environment's name."`
	Bound   environment.ID `required:"" placeholder:"ID" help:"The id of its variables."`
	Release string         `required:"" placeholder:"ID" help:"Its active release."`
	userFlags
}

func (c *bindingActivateCmd) Run(a *app) error {
	return a.withSettings(host.Create, func(h *environment.Host) error {
		err := h.Activate(a.ctx, c.who(), environment.Layer{Project: ".", Bound: c.Bound}, c.Name, c.Release)
		if err == nil {
			a.report(struct {
				Type    string         `json:"type"`
				Name    string         `json:"name"`
				Bound   environment.ID `json:"bound"`
				Release string         `json:"release"`
			}{"active", c.Name, c.Bound, c.Release}, "%s has the id %s and runs %s", c.Name, c.Bound, c.Release)
		}
		return err
	})
}
