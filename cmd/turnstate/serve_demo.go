package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/turnstate/turnstate/engine/httpapi"
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/host/shop"
	"github.com/turnstate/turnstate/internal/input/token"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

// demoHost returns the host of a new log in dir. The user's own rules do not apply unless they are named.
func (a *app) demoHost(dir string) (*host.Host, error) {
	config := host.Config{Log: filepath.Join(dir, "log.db"), Rules: a.Rules, Warn: a.warning}
	if config.Rules == "" {
		config.Rules = filepath.Join(dir, "rules.toml")
		if err := os.WriteFile(config.Rules, nil, 0o600); err != nil {
			return nil, err
		}
	}
	return host.New(config)
}

// A tour is the demo's agent, and the link that signs its approver in.
type tour struct {
	shop           *shop.Shop
	path, ownToken string
}

func newTour(ctx context.Context, settings environment.Settings, address string) (*tour, error) {
	create := func(name string, role httpapi.Role) (string, error) {
		return token.Create(ctx, settings, token.Token{Name: name, Role: string(role), Created: time.Now().UTC()})
	}
	agent, agentErr := create("shop", httpapi.Agent)
	colleague, colleagueErr := create("sam", httpapi.Approver)
	own, ownErr := create("you", httpapi.Approver)
	return &tour{
		shop: &shop.Shop{URL: address, Client: &http.Client{Transport: &http.Transport{}}, AgentToken: agent, ColleagueToken: colleague},
		path: "/demo-" + rand.Text(), ownToken: own,
	}, errors.Join(agentErr, colleagueErr, ownErr)
}

// around adds the link, which fills in the sign-in form. Only the demo has one,
// since a secret in an address ends up in histories and proxies' logs.
func (t *tour) around(inbox http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == t.path {
			r = r.Clone(r.Context())
			r.Method, r.URL.Path, r.Header, r.PostForm = http.MethodPost, "/sign-in", http.Header{}, url.Values{"token": {t.ownToken}}
		}
		inbox.ServeHTTP(w, r)
	})
}

// run plays the agent until it has nothing left to do, or ctx ends.
func (t *tour) run(ctx context.Context, a *app, public string) {
	defer t.shop.Client.CloseIdleConnections()
	say := func(text string) {
		if !a.JSON {
			a.out.Linef("%s", text)
		}
	}
	t.shop.Say = say
	err := t.shop.Open(ctx)
	if err == nil {
		link := public + t.path
		say("A shop's agent is waiting for you. Nothing here is real, and Ctrl-C removes it all. Open the inbox:")
		a.report(urlLine{"demo", link}, "    %s", link)
		err = t.shop.Work(ctx)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a.warn("the demo's agent has stopped: %v", err)
	default:
		say("The agent has nothing more to ask. The history is there until Ctrl-C.")
	}
}
