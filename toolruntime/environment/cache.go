package environment

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// A cache holds a control plane's variables for a short while. Concurrent
// callers with the same key share one request to the plane.
type cache struct {
	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]cached // by a digest of the whole scope and the id
}

type cached struct {
	expires time.Time                // counted from the start of the request
	values  func() map[string]string // a function, so that fmt cannot print them
}

// get returns the variables, which the caller must not change.
func (c *cache) get(ctx context.Context, plane ControlPlane, s Scope, id ID) (map[string]string, error) {
	key := digest("cache", s.Tenant, s.User, s.Project, string(id), string(s.Credential))
	flight := c.flights.DoChan(key, func() (any, error) {
		// The request must survive the first caller, since others may be waiting.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		return c.load(key, func() (map[string]string, error) { return plane.Variables(ctx, s, id) })
	})
	select {
	case result := <-flight:
		return result.Val.(map[string]string), result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// load calls fetch unless key has a fresh entry. A failure is not cached.
func (c *cache) load(key string, fetch func() (map[string]string, error)) (map[string]string, error) {
	now := time.Now()
	c.mu.Lock()
	entry := c.entries[key]
	c.mu.Unlock()
	if now.Before(entry.expires) {
		return entry.values(), nil
	}
	values, err := fetch()
	if err != nil {
		return nil, err
	}
	values = maps.Clone(values)
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, old cached) bool { return !now.Before(old.expires) })
	c.entries = put(c.entries, key, cached{now.Add(cacheLife), func() map[string]string { return values }})
	return values, nil
}
