package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/sys/scratch"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// Config sets up a [Pool].
type Config struct {
	// Engine is the one whose segments are mounted.
	Engine  *engine.Engine
	Sandbox *sandbox.Sandbox
	// Servers must not be changed afterwards.
	Servers []Server
	// Idle is how long a process is kept with no call. Zero means five minutes.
	Idle time.Duration
}

// A Pool keeps servers' processes from one call, and one segment, to the next.
// A process serves one session, environment and boundary, and ends as soon as
// that boundary narrows. A Pool is safe for concurrent use.
type Pool struct {
	config   Config
	patience time.Duration // for a start
	grace    time.Duration // for each step of ending a server

	mu      sync.Mutex
	offered map[key]*instance
	running map[*instance]bool // with those that take no more calls
	closed  bool
}

// NewPool checks the servers, and starts none.
func NewPool(config Config) (*Pool, error) {
	switch {
	case config.Engine == nil:
		return nil, errors.New("a pool of servers needs an engine")
	case config.Sandbox.Kind() == "":
		return nil, errors.New("a pool of servers needs a sandbox from sandbox.New")
	case config.Idle < 0:
		return nil, errors.New("a pool's idle time cannot be negative")
	}
	for i, s := range config.Servers {
		if err := s.validate(); err != nil {
			return nil, fmt.Errorf("the server %q: %w", s.Name, err)
		}
		if slices.ContainsFunc(config.Servers[:i], func(other Server) bool { return other.prefix() == s.prefix() }) {
			return nil, fmt.Errorf("two servers are named %q; rename one", s.Name)
		}
	}
	config.Idle = cmp.Or(config.Idle, defaultIdle)
	return &Pool{config: config, patience: startTimeout, grace: exitGrace, offered: map[key]*instance{}, running: map[*instance]bool{}}, nil
}

// Close ends every process, and returns when they are gone. Call it after the
// last segment has ended, and before the engine is closed.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	running := slices.Collect(maps.Keys(p.running))
	p.mu.Unlock()
	for _, in := range running {
		in.dismiss()
	}
	for _, in := range running {
		<-in.gone
		scratch.Remove(in.tempDir) // as the runtime would have
	}
}

// acquire returns the running instance for l. It is busy until it is released.
func (p *Pool) acquire(ctx context.Context, l launch) (*instance, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, errors.New("the pool of servers is closed")
	}
	in := p.offered[l.key()]
	if in == nil || l.once != nil || in.life.Err() != nil || !in.sameFiles(l) {
		in = p.start(l)
	}
	in.users++
	if in.idle != nil {
		in.idle.Stop()
		in.idle = nil
	}
	p.mu.Unlock()

	var err error
	select {
	case <-in.ready:
		return in, nil
	case <-in.gone:
		err = in.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	p.release(in, false)
	return nil, err
}

// start begins an instance. It takes the place of the session's others of that
// server, which go first if they are idle, since they may hold a lock or a port.
func (p *Pool) start(l launch) *instance {
	in := newInstance(l, p.grace)
	var outgoing []*instance
	if l.once != nil {
		in.retired = true
	} else {
		for other := range p.running {
			if other.session == l.session && other.server == l.server {
				p.retire(other)
				if other.users == 0 {
					outgoing = append(outgoing, other)
				}
			}
		}
		p.offered[in.key] = in
	}
	p.running[in] = true
	go func() {
		for _, other := range outgoing {
			<-other.gone
		}
		in.err = in.run(p.config.Engine, p.config.Sandbox, max(p.patience, l.server.Timeout))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.retire(in)
		delete(p.running, in)
		close(in.gone)
	}()
	return in
}

// retire offers an instance to no more calls, and dismisses it once it has none.
func (p *Pool) retire(in *instance) {
	if p.offered[in.key] == in {
		delete(p.offered, in.key)
	}
	if in.idle != nil {
		in.idle.Stop()
	}
	in.retired = true
	if in.users == 0 {
		in.dismiss()
	}
}

// release ends one use. An instance is spoilt if it may still be working on a
// request. If this was its last use, its process is gone when release returns.
func (p *Pool) release(in *instance, spoilt bool) {
	p.mu.Lock()
	in.users--
	switch {
	case spoilt, in.retired, in.users == 0 && !in.started():
		p.retire(in)
	case in.users == 0:
		var timer *time.Timer
		timer = time.AfterFunc(p.config.Idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if in.idle == timer { // so it has not been used since
				p.retire(in)
			}
		})
		in.idle = timer
	}
	last := in.users == 0 && in.retired
	p.mu.Unlock()
	if last {
		<-in.gone
	}
}
