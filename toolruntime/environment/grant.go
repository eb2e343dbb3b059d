package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Access is what a grant lets a user do in an environment.
type Access string

// The kinds of access.
const (
	NoAccess  Access = "none"
	ReadOnly  Access = "read"
	ReadWrite Access = "write"
)

func (a Access) reads() bool { return a == ReadOnly || a == ReadWrite }

// An Environment describes an environment to a user. It holds no address and no token.
type Environment struct {
	ID       ID     `json:"id"`
	Name     string `json:"name"`
	Backend  string `json:"backend"`
	Status   Status `json:"status"`
	CanRead  bool   `json:"can_read"`
	CanWrite bool   `json:"can_write"`
	Usable   bool   `json:"usable"`
}

// A Choice is where a user's next turn runs.
type Choice struct {
	Environment ID `json:"environment"` // empty if none is stored
	// Revision rises each time that a choice is stored.
	Revision uint64 `json:"revision"`
}

// A storedUser is one setting, so that a choice cannot race with a revocation. A
// grant that is taken back stays as NoAccess, so that nothing revives it.
type storedUser struct {
	Grants   map[ID]Access `json:"grants,omitempty"`
	Chosen   ID            `json:"chosen,omitempty"`
	Revision uint64        `json:"revision,omitempty"`
}

func (u *storedUser) grant(id ID, access Access) error {
	u.Grants = put(u.Grants, id, access)
	if len(u.granted()) > maxGrants {
		return fmt.Errorf("the user is at the limit of %d grants; take one back first", maxGrants)
	}
	return nil
}

func (u storedUser) granted() []ID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(u.Grants)), func(id ID) bool { return !u.Grants[id].reads() })
}

func (h *Host) user(who Identity) setting[storedUser] {
	return settingOf[storedUser](h.Settings, "user", who.Tenant, who.User)
}

// Create makes an environment, and lets its creator write in it. With a key that
// the creator has used before it returns that one, under its first name. If it
// fails, it is safe to call again.
func (h *Host) Create(ctx context.Context, who Identity, name string, key Secret) (Environment, error) {
	if err := cmp.Or(who.validate(), checkName("the name", name), checkName("the key", string(key))); err != nil {
		return Environment{}, err
	}
	if h.Provider == nil {
		return Environment{}, errors.New("the host has no Provider")
	}
	ours := storedEnvironment{Name: name, Provider: h.Provider.Name(), Digest: keyDigest(who, key), Creator: who.User}
	id, err := h.Provider.Create(ctx, ours.Digest)
	if err = cmp.Or(err, id.validate()); err != nil {
		return Environment{}, fmt.Errorf("creating the environment: %w", err)
	}
	err = h.environment(who, id).edit(ctx, maxAttempts, func(e *storedEnvironment) error {
		*e = cmp.Or(*e, ours)
		if e.Creator != who.User {
			return forbidden("another user has created an environment with that key; use a new key")
		}
		return nil
	})
	if err != nil {
		return Environment{}, err
	}
	if _, err := h.prove(ctx, who, id, key); err != nil && statusOf(err) != Unavailable {
		return Environment{}, err
	}
	var user storedUser
	err = h.user(who).edit(ctx, maxAttempts, func(u *storedUser) error {
		err := u.grant(id, cmp.Or(u.Grants[id], ReadWrite))
		user = *u
		return err
	})
	if err != nil {
		return Environment{}, err
	}
	return h.describe(ctx, who, user, id)
}

// Grant sets what a user of the tenant may do in one of its environments. Only an
// administrator may. It applies from the user's next segment.
func (h *Host) Grant(ctx context.Context, who Identity, id ID, user string, access Access) error {
	grantee := Identity{Tenant: who.Tenant, User: user}
	switch err := cmp.Or(who.validate(), id.validate(), grantee.validate()); {
	case err != nil:
		return err
	case !access.reads() && access != NoAccess:
		return fmt.Errorf("the access %q is not none, read or write", access)
	case !who.administers():
		return forbidden("only an administrator grants an environment")
	}
	if ours, err := h.environment(who, id).get(ctx); err != nil {
		return err
	} else if ours.Digest == "" {
		return fmt.Errorf("this tenant has no environment %s; give the id, not the name", id)
	}
	return h.user(grantee).edit(ctx, maxAttempts, func(u *storedUser) error {
		if access == NoAccess && u.Grants[id] == "" {
			return fmt.Errorf("%s has never had a grant for %s", grantee.describe(), id)
		}
		return u.grant(id, access)
	})
}

// Environments lists, by id, the environments for which the user has or has had
// a grant, asking the provider about each. It also returns the stored choice.
func (h *Host) Environments(ctx context.Context, who Identity) ([]Environment, Choice, error) {
	if err := who.validate(); err != nil {
		return nil, Choice{}, err
	}
	u, err := h.user(who).get(ctx)
	if err != nil {
		return nil, Choice{}, err
	}
	list := make([]Environment, len(u.Grants))
	for i, id := range slices.Sorted(maps.Keys(u.Grants)) {
		if list[i], err = h.describe(ctx, who, u, id); err != nil {
			return nil, Choice{}, err
		}
	}
	return list, Choice{u.Chosen, u.Revision}, nil
}

func (h *Host) describe(ctx context.Context, who Identity, u storedUser, id ID) (Environment, error) {
	ours, err := h.environment(who, id).get(ctx)
	if err != nil {
		return Environment{}, err
	}
	_, err = h.enter(ctx, who, u, id, "")
	return Environment{
		ID: id, Name: ours.Name, Backend: ours.Provider, Status: statusOf(err),
		CanRead: u.Grants[id].reads(), CanWrite: u.Grants[id] == ReadWrite, Usable: err == nil,
	}, ctx.Err()
}

// Use stores a user's choice of a usable environment, or of none, durably. Its
// Revision must be the stored one, so a host that writes back an old choice
// cannot undo a switch: it gets [ErrChanged].
func (h *Host) Use(ctx context.Context, who Identity, choice Choice) (Choice, error) {
	if err := who.validate(); err != nil {
		return Choice{}, err
	}
	return h.choose(ctx, who, choice.Environment, func(u storedUser) error {
		if u.Revision != choice.Revision {
			return fmt.Errorf("the choice is at revision %d, not %d: %w", u.Revision, choice.Revision, ErrChanged)
		}
		return nil
	})
}

func (h *Host) choose(ctx context.Context, who Identity, id ID, check func(storedUser) error) (Choice, error) {
	var stored Choice
	err := h.user(who).edit(ctx, switchAttempts, func(u *storedUser) error {
		if id != "" {
			if _, err := h.enter(ctx, who, *u, id, ""); err != nil {
				return err
			}
		}
		stored = Choice{id, u.Revision + 1}
		err := check(*u)
		u.Chosen, u.Revision = id, stored.Revision
		return err
	})
	if err != nil {
		return Choice{}, err
	}
	return stored, nil
}
