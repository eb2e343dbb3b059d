package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Change is the host's edit of a session's boundary, made in the order of its
// fields. Relative paths are taken from the workspace.
type Change struct {
	// Revision, if set, is the one that the boundary must still have.
	Revision uint64
	// Revoke takes back every grant at or below these paths, whatever their
	// access and scope. A path that a wider grant would still cover is denied.
	Revoke negotiation.Expansion
	// Lift removes the session's deny entries for exactly these paths.
	Lift negotiation.Expansion
	// Deny adds deny entries.
	Deny negotiation.Expansion
	// Allow grants for the session. It fails on what is denied.
	Allow negotiation.Expansion
	// Mode, if set, must be one that the policy permits.
	Mode negotiation.Mode
	// By is who made the change.
	By string
}

// Boundary returns the session's live boundary: the stored one under the policy.
func (e *Engine) Boundary(ctx context.Context, id requestlog.SessionID) (b negotiation.Boundary, err error) {
	err = e.with(ctx, id, func(s *session) error {
		if err := s.exists(); err != nil {
			return err
		}
		b = copyBoundary(e.config.Policy.Over(s.state.Boundary()))
		return nil
	})
	return b, err
}

// ChangeBoundary changes the boundary durably, and the session's next call sees
// it. It never touches a denial. To change a session before its first turn, use
// [Turn.Change].
func (e *Engine) ChangeBoundary(ctx context.Context, id requestlog.SessionID, change Change) error {
	return e.update(ctx, id, func(d *draft) error { return d.change(change) })
}

func (d *draft) change(change Change) error {
	next, err := change.apply(d.Boundary(), d.Turn().Began.Workspace, d.session.engine.config.Policy)
	if err != nil {
		return err
	}
	if b := d.revise(next); b != nil {
		d.add(&requestlog.Changed{Boundary: *b, By: change.By})
	}
	return nil
}

func (ch Change) apply(b negotiation.Boundary, workspace string, policy negotiation.Policy) (negotiation.Boundary, error) {
	if ch.Revision != 0 && ch.Revision != b.Revision {
		return b, fmt.Errorf("the boundary is at revision %d, not %d: %w", b.Revision, ch.Revision, requestlog.ErrMoved)
	}
	revoke, revokeErr := resolve(workspace, ch.Revoke)
	lift, liftErr := resolve(workspace, ch.Lift)
	deny, denyErr := resolve(workspace, ch.Deny)
	allow, allowErr := resolveNeed(workspace, ch.Allow)
	if err := errors.Join(revokeErr, liftErr, denyErr, allowErr, within("the name", len(ch.By), maxName)); err != nil {
		return b, as(ErrInvalid, err)
	}
	b = b.Revoke(revoke).Revoke(asWritten(workspace, ch.Revoke))
	// Only the grants are judged, since a deny entry or a mode may not last.
	grants := negotiation.Boundary{Allow: b.Allow, Turn: b.Turn, Once: b.Once}
	for _, e := range revoke.Paths {
		if grants.Permits(e.Path, negotiation.Read) {
			b = b.Forbid(subtrees(negotiation.Read, e.Path))
		}
	}
	b = b.Lift(lift).Forbid(deny)
	if verdict, denied := policy.Over(b).Judge(allow); verdict == negotiation.Conflict {
		return b, as(ErrForbidden, fmt.Errorf("cannot allow %s: a deny entry or the host's policy forbids it", denied))
	}
	if ch.Mode != "" {
		b.Mode = ch.Mode
	}
	b = b.Grant(allow, negotiation.Allow)
	if err := b.Validate(); err != nil {
		return b, as(ErrInvalid, err)
	}
	if ch.Mode != "" && policy.Over(b).Mode != ch.Mode {
		return b, as(ErrForbidden, fmt.Errorf("the host's policy does not permit the mode %q", ch.Mode))
	}
	return b, nil
}

// asWritten returns x's paths with no link followed, since a granted folder may
// have become a link after it was granted.
func asWritten(workspace string, x negotiation.Expansion) negotiation.Expansion {
	written := slices.Clone(x.Paths)
	for i, e := range written {
		if !filepath.IsAbs(e.Path) {
			e.Path = filepath.Join(workspace, e.Path)
		}
		written[i].Path = filepath.ToSlash(filepath.Clean(e.Path))
	}
	return negotiation.Expansion{Paths: written}
}
