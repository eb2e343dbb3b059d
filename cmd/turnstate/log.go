package main

import (
	"cmp"
	"os"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

func (a *app) logFlag() string { return cmp.Or(a.Log, os.Getenv("TURNSTATE_LOG")) }

// host returns the host of the log that was named, or else of the workspace's own.
func (a *app) host(workspace string) (*host.Host, error) {
	return host.New(host.Config{Log: a.logFlag(), Workspace: workspace, KeyFile: a.KeyFile, Rules: a.Rules, Warn: a.warning})
}

// withHost runs a short command. Its output is spooled, so that a pager cannot
// make it hold the log and keep an answer out.
func (a *app) withHost(do func(*host.Host) error) error {
	h, err := a.host("")
	if err != nil {
		return err
	}
	defer a.out.Spool(func(err error) { a.warn("the log stays open until the output has been read: %v", err) })()
	return do(h)
}

func (a *app) withLog(access host.Access, do func(*host.Log) error) error {
	return a.withHost(func(h *host.Host) error { return h.Use(a.ctx, access, do) })
}

func (a *app) withSettings(access host.Access, do func(*environment.Host) error) error {
	return a.withHost(func(h *host.Host) error { return h.UseSettings(a.ctx, access, do) })
}

// withSession runs a command about one session.
func (a *app) withSession(access host.Access, do func(*engine.Engine, *host.Log) error) error {
	return a.withLog(access, func(l *host.Log) error {
		if err := a.chooseSession(l); err != nil {
			return err
		}
		eng, err := l.Engine(a.ctx)
		if err != nil {
			return err
		}
		return do(eng, l)
	})
}

// chooseSession sets --session, if it was not given, to the latest.
func (a *app) chooseSession(l *host.Log) (err error) {
	if a.Session == "" {
		a.Session, err = l.Latest(a.ctx)
	}
	return err
}

// only returns the session that was named, for a command whose default is all.
func (a *app) only() []requestlog.SessionID {
	if a.Session == "" {
		return nil
	}
	return []requestlog.SessionID{a.Session}
}
