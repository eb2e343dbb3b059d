package engine

import (
	"context"
	"errors"
	"time"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A commit is records that are stored together or not at all, and the state
// that they would give. Its first error sticks.
type commit struct {
	lineage.State
	session *session
	staged  []requestlog.Body // go in ahead of the first record added
	records []requestlog.Record
	frames  []requestlog.Frame
	err     error
}

func (c *commit) add(body requestlog.Body) {
	c.unstage()
	if c.err != nil {
		return
	}
	state, r, f, err := c.Extend(c.session.engine.codec, body, time.Now())
	if c.err = err; err == nil {
		c.State, c.records, c.frames = state, append(c.records, r), append(c.frames, f)
	}
}

func (c *commit) unstage() {
	staged := c.staged
	c.staged = nil
	for _, body := range staged {
		c.add(body)
	}
}

// revise returns next as the boundary's next revision, or nil if it is no change.
func (c *commit) revise(next negotiation.Boundary) *negotiation.Boundary {
	now := c.Boundary()
	if next.Equal(now) {
		return nil
	}
	next.Revision = now.Revision + 1
	return &next
}

// commit stores what plan adds, and returns once it is durable. Whatever plan
// concludes, a refusal too, holds at the store's head: if the head has moved it
// is run again, so it must change nothing but c and its own results.
func (s *session) commit(ctx context.Context, plan func(c *commit) error) error {
	for c := &s.draft; ; {
		*c = commit{State: s.state, session: s, records: c.records[:0]}
		err := plan(c)
		if c.err != nil {
			err = c.err
		}
		if err == nil && len(c.frames) > 0 {
			if s.engine.config.ReadOnly {
				return errors.New("the log was opened only for reading")
			}
			if err = s.engine.store.Append(ctx, c.frames...); err == nil {
				s.adopt(c.State, c.records...)
				clear(c.records)
				c.frames = nil
			}
			if errors.Is(err, requestlog.ErrUncertain) && s.engine.orphans != nil {
				s.giveUp(err) // this store goes on, but a segment that cannot tell what it wrote must not
			}
			if !errors.Is(err, requestlog.ErrMoved) {
				return err
			}
		}
		moved, readErr := s.refresh(ctx)
		if readErr != nil {
			return readErr
		}
		if !moved {
			return err
		}
	}
}
