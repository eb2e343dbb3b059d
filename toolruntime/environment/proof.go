package environment

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/turnstate/turnstate/internal/sys/paths"
)

// Status says whether a user can use an environment, and if not, why.
type Status string

// The statuses. Only Ready is usable.
const (
	Ready       Status = "ready"
	Unavailable Status = "unavailable" // it is ours, but stopped or gone
	Unproven    Status = "unproven"    // the provider does not show it to be ours
	Unreachable Status = "unreachable" // the provider could not be asked
	Ungranted   Status = "ungranted"   // the user has no grant, or has it no longer
)

// unusable is a verdict on an environment, as opposed to a failure to reach one.
// Its message holds nothing from the provider, so a model may read it.
type unusable struct {
	id     ID
	status Status
	why    string
}

func (u *unusable) Error() string {
	return fmt.Sprintf("the environment %s is %s: %s", u.id, u.status, u.why)
}

func (u *unusable) Is(target error) bool { return target == ErrForbidden }

// A storedEnvironment is our record of an environment that the tenant created. It never
// changes, and the provider's answer is checked against it.
type storedEnvironment struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Digest   string `json:"digest"`
	Creator  string `json:"creator,omitempty"`
}

func (h *Host) environment(who Identity, id ID) setting[storedEnvironment] {
	return settingOf[storedEnvironment](h.Settings, "environment", who.Tenant, string(id))
}

func keyDigest(who Identity, key Secret) string {
	return digest("environment key", who.Tenant, string(key))
}

// prove returns the workspace of an environment that is the tenant's, and was
// created with key if there is one.
func (h *Host) prove(ctx context.Context, who Identity, id ID, key Secret) (workspace string, err error) {
	unproven := func(why string) (string, error) { return "", &unusable{id, Unproven, why} }
	ours, err := h.environment(who, id).get(ctx)
	switch {
	case err != nil:
		return "", err
	case ours.Digest == "":
		return unproven("this tenant has created none with that id")
	case key != "" && keyDigest(who, key) != ours.Digest:
		return unproven("it was created with another key")
	case h.Provider == nil || h.Provider.Name() != ours.Provider:
		return unproven("this host lacks the provider that created it")
	}
	found, err := h.Provider.Lookup(ctx, id)
	switch {
	case err != nil:
		return "", fmt.Errorf("looking up the environment %s: %w", id, err)
	case len(found) != 1:
		return unproven(fmt.Sprintf("the provider shows %d environments for that id", len(found)))
	case found[0].ID != id:
		return unproven("the provider shows one with another id")
	case found[0].Provider != ours.Provider:
		return unproven("the provider shows one of another provider's")
	case found[0].Digest != ours.Digest:
		return unproven("the provider does not show the digest of its key")
	case !found[0].Ready || !filepath.IsAbs(found[0].Workspace) || !paths.IsDir(found[0].Workspace):
		return "", &unusable{id, Unavailable, "its workspace is stopped or gone; bring it back, or use another"}
	}
	return paths.Resolve("", found[0].Workspace)
}

// enter is prove for one user, who needs a grant too.
func (h *Host) enter(ctx context.Context, who Identity, u storedUser, id ID, key Secret) (workspace string, err error) {
	if err := id.validate(); err != nil {
		return "", err
	}
	if !u.Grants[id].reads() {
		return "", &unusable{id, Ungranted, who.describe() + " has no grant for that id; check that it is not a name, or ask an administrator"}
	}
	return h.prove(ctx, who, id, key)
}

func statusOf(err error) Status {
	if u, ok := errors.AsType[*unusable](err); ok {
		return u.status
	} else if err != nil {
		return Unreachable
	}
	return Ready
}
