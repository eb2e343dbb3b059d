package environment

import (
	"context"
	"maps"
	"sync"
	"time"
)

// A cache holds a control plane's variables for a short while.
type cache struct {
	mu    sync.Mutex
	loads map[string]*load // by a digest of the whole scope and the id
}

// A load is one request to the plane, shared by the callers that have its key.
type load struct {
	expires time.Time // counted from its start, when the values may have been read
	done    chan struct{}
	result  func() (map[string]string, error) // a function, which no verb of fmt prints
}

// get returns values that are read-only.
func (c *cache) get(ctx context.Context, plane ControlPlane, s Scope, id ID) (map[string]string, error) {
	key := digest("cache", s.Tenant, s.User, s.Project, string(id), string(s.Credential))
	now := time.Now()
	c.mu.Lock()
	l := c.loads[key]
	if l == nil || !now.Before(l.expires) {
		maps.DeleteFunc(c.loads, func(_ string, old *load) bool { return !now.Before(old.expires) })
		l = &load{expires: now.Add(cacheLife), done: make(chan struct{})}
		c.loads = put(c.loads, key, l)
		go func() {
			// The first caller's leaving must not fail the others.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
			defer cancel()
			values, err := plane.Variables(ctx, s, id)
			c.finish(key, l, maps.Clone(values), err)
		}()
	}
	c.mu.Unlock()
	select {
	case <-l.done:
		return l.result()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *cache) finish(key string, l *load, values map[string]string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && c.loads[key] == l {
		delete(c.loads, key)
	}
	l.result = func() (map[string]string, error) { return values, err }
	close(l.done)
}
