package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/mcp"
)

// mcpFlags add tool servers, and grant what they need before a turn could ask.
type mcpFlags struct {
	MCP          string   `name:"mcp" placeholder:"FILE" help:"Offer the tools of the servers in this \"mcpServers\" JSON. They run in the sandbox. Give it again to resume."`
	AllowRead    []string `placeholder:"PATH" sep:"none" help:"Allow reading, for the rest of the session, as of a server's program. Repeatable."`
	AllowWrite   []string `placeholder:"PATH" sep:"none" help:"Likewise, for reading and writing."`
	AllowNetwork bool     `help:"Likewise, for the network."`
}

// servers are those of --mcp.
type servers struct {
	list []mcp.Server
	file []negotiation.Entry // to deny, or a tool could rewrite its own rules
	pool *mcp.Pool
	used []string // their tools that the session's last turn has used
}

// chooseServers reads the flags and the file, before anything is opened.
func (h *host) chooseServers() error {
	f := h.flags
	allow, err := grants(f.AllowRead, f.AllowWrite)
	h.change.Allow = negotiation.Expansion{Paths: allow.Paths, Network: f.AllowNetwork}
	if err != nil || f.MCP == "" {
		return err
	}
	h.servers.list, err = mcp.Load(f.MCP, func(message string) { h.warn("%s", message) })
	switch {
	case err != nil:
		return err
	case len(h.servers.list) == 0:
		h.warn("%s has no server that is enabled", f.MCP)
	case h.sandbox == nil:
		return fmt.Errorf(`the servers of %s cannot be confined on this machine; see "turnstate doctor"`, f.MCP)
	}
	h.again = []string{"--mcp", display.Quote(f.MCP)}
	if info, statErr := os.Stat(f.MCP); statErr == nil && info.Mode().IsRegular() {
		var file negotiation.Expansion
		file, err = entries("--mcp", negotiation.Write, []string{f.MCP})
		h.servers.file = file.Paths
	}
	return err
}

// openServers starts none of them: that waits until a segment is claimed.
func (h *host) openServers() (err error) {
	s := &h.servers
	if len(s.list) == 0 {
		return nil
	}
	if s.pool, err = mcp.NewPool(mcp.Config{Engine: h.engine, Sandbox: h.sandbox, Servers: s.list}); err == nil {
		s.used, err = s.pool.Names(h.ctx, h.Session)
	}
	return err
}

func (h *host) closeServers() {
	if h.servers.pool != nil {
		h.servers.pool.Close()
	}
}

// toolNames lists the tools that a turn may have used, and still continue.
func (h *host) toolNames() []string {
	return append(toolruntime.Names(h.config.Tools), h.servers.used...)
}

// runtime returns the segment's runtime, or else ends the segment.
func (h *host) runtime(ctx context.Context, seg *engine.Segment) (_ *toolruntime.Runtime, err error) {
	config := h.config
	if choosing := config.NoRequests; h.servers.pool != nil && !choosing { // such a turn has nowhere to run one
		if config, err = h.servers.pool.Mount(ctx, seg, config); err != nil {
			return nil, err
		}
	}
	return toolruntime.New(seg, config)
}

// grantAdvice says how to grant what the servers that did not start lacked.
func (a *app) grantAdvice(err error) []string {
	needs := lacked(err)
	if needs.IsZero() {
		return nil
	}
	words := append([]string{"resume"}, a.again...)
	for _, e := range needs.Paths {
		words = append(words, "--allow-read", display.Quote(e.Path))
	}
	return []string{"if this session's tools may read that: " + a.command(a.Session, words...)}
}

func lacked(err error) (needs negotiation.Expansion) {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range several.Unwrap() {
			needs = needs.With(lacked(err))
		}
	} else if failed, ok := errors.AsType[*mcp.StartError](err); ok {
		return failed.Needs
	}
	return needs
}
