package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/turnstate/turnstate/engine/httpapi"
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/input/token"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

type tokenCmd struct {
	Create  tokenCreateCmd  `cmd:"" help:"Make a token, and print it once."`
	List    tokenListCmd    `cmd:"" help:"List the tokens' names, roles and groups."`
	Revoke  tokenRevokeCmd  `cmd:"" help:"End a token, from the next HTTP request on."`
	Confirm tokenConfirmCmd `cmd:"" help:"Say that a token was not revoked before a restore."`
}

func (*tokenCmd) Help() string {
	return `A token is for "turnstate serve". An agent's asks for calls and runs them; an approver's answers; a monitor's reads /metrics. Only its digest is kept.

Examples:

	turnstate token create shop --role agent
	turnstate token create ann --role approver --tenant acme --group finance
	turnstate token revoke ann`
}

func (a *app) withTokens(access host.Access, do func(environment.Settings, requestlog.Restore) error) error {
	return a.withHost(func(h *host.Host) error { return h.UseTokens(a.ctx, access, do) })
}

type tokenLine struct {
	Type string `json:"type"`
	token.Token
	Secret string `json:"token,omitzero"`
	// Unconfirmed means that a restore may have lost its revocation.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
}

func lineOf(t token.Token, r requestlog.Restore) tokenLine {
	line := tokenLine{Type: "token", Token: t, Unconfirmed: t.Unconfirmed(r.Settings)}
	line.Confirmed = "" // which means nothing to a reader
	return line
}

type tokenCreateCmd struct {
	Name   string   `arg:"" help:"What the log records as who asked or answered. It is never reused."`
	Role   string   `required:"" enum:"agent,approver,monitor" placeholder:"agent|approver|monitor" help:"What the token may do."`
	Tenant string   `placeholder:"NAME" help:"Limit it to the sessions whose id starts with NAME/."`
	Group  []string `sep:"none" placeholder:"NAME" help:"A group that the approver is in, which a rule can name as its approvers. Repeatable."`
	User   string   `placeholder:"NAME" help:"The person whom the agent acts for, by their name as an approver. It is the user of each of its turns."`
}

func (c *tokenCreateCmd) Run(a *app) error {
	t := token.Token{Name: c.Name, Role: c.Role, Tenant: c.Tenant, Groups: c.Group, User: c.User}
	if err := t.Validate(); err != nil {
		return host.Misuse{Err: err}
	}
	if c.Role != string(httpapi.Approver) && len(c.Group) > 0 {
		return usagef("only an approver answers, so only an approver's token takes --group")
	}
	if c.Role != string(httpapi.Agent) && c.User != "" {
		return usagef("only an agent acts for someone, so only an agent's token takes --user")
	}
	if c.Role == string(httpapi.Monitor) && c.Tenant != "" {
		return usagef("metrics cover every tenant, so a monitor's token takes no --tenant")
	}
	return a.withTokens(host.Create, func(s environment.Settings, r requestlog.Restore) error {
		t.Created, t.Confirmed = time.Now().UTC(), r.Settings
		secret, err := token.Create(a.ctx, s, t)
		if err == nil {
			line := lineOf(t, r)
			line.Secret = secret
			a.report(line, "%s", secret)
		}
		return err
	})
}

type tokenListCmd struct{}

func (*tokenListCmd) Run(a *app) error {
	return a.withTokens(host.Read, func(s environment.Settings, r requestlog.Restore) error {
		tokens, err := token.List(a.ctx, s)
		if err == nil && len(tokens) == 0 && !a.JSON {
			a.out.Linef("the log has no token; to make one: %s", a.tokenAdvice())
		}
		a.listTokens(tokens, r)
		return err
	})
}

func (a *app) listTokens(tokens []token.Token, r requestlog.Restore) {
	for _, t := range tokens {
		a.report(lineOf(t, r), "%-20s  %-8s  %-16s  created %s%s%s%s%s", t.Name, t.Role, cmp.Or(t.Tenant, "(no tenant)"), t.Created.Format(time.DateOnly),
			note(t.User != "", ", for "+t.User), note(len(t.Groups) > 0, ", in "+strings.Join(t.Groups, " and ")), note(!t.Revoked.IsZero(), ", revoked "+t.Revoked.Format(time.DateOnly)), note(t.Unconfirmed(r.Settings), ", unconfirmed"))
	}
	if !a.JSON && slices.ContainsFunc(tokens, func(t token.Token) bool { return t.Unconfirmed(r.Settings) }) {
		a.out.Linef("A restore may have lost the revocation of an unconfirmed token. An approver's can only refuse, but any other still works.")
		a.out.Linef("Revoke each, or: %s", a.command("", "token", "confirm", "NAME"))
	}
}

func (a *app) tokenAdvice() string {
	return a.command("", "token", "create", "NAME", "--role", "approver") + " (or --role agent)"
}

type tokenRevokeCmd struct {
	Name string `arg:"" help:"The token's name."`
}

func (c *tokenRevokeCmd) Run(a *app) error {
	return a.withHost(func(h *host.Host) error {
		t, err := h.RevokeToken(a.ctx, c.Name)
		if err == nil {
			a.report(lineOf(t, requestlog.Restore{}), "token %s is revoked", t.Name)
		}
		return err
	})
}

type tokenConfirmCmd struct {
	Names []string `arg:"" name:"name" help:"The names of tokens that you know were not revoked."`
}

func (c *tokenConfirmCmd) Run(a *app) error {
	return a.withLog(host.Edit, func(l *host.Log) error {
		r, err := l.RecordRestore(a.ctx)
		settings, settingsErr := l.Settings()
		if err := errors.Join(err, settingsErr); err != nil {
			return err
		}
		for _, name := range c.Names {
			t, err := token.Confirm(a.ctx, settings, name, r.Settings)
			if err != nil {
				return err
			}
			a.report(lineOf(t, r), "token %s is confirmed", t.Name)
		}
		return nil
	})
}
