package lineage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Call is a call that has no result yet.
type Call struct {
	ID     requestlog.CallID `json:"id,omitzero"`
	Parent requestlog.CallID `json:"parent,omitzero"` // set for a hidden call
	Seq    requestlog.Seq    `json:"seq,omitzero"`
	Tool   string            `json:"tool,omitzero"`
	Ref    string            `json:"ref,omitzero"`
	Args   []byte            `json:"args,omitzero"`
	// Started is set once the call must never be run again.
	Started bool `json:"started,omitzero"`
	// Request is the last one that it, or a call below it, opened.
	Request requestlog.RequestID `json:"request,omitzero"`
	// Resolution is the host's word on it, if it was in doubt.
	Resolution requestlog.Resolution `json:"resolution,omitzero"`
	// Done and Unsure count the calls with effects below it that finished, and
	// whose outcome is unknown.
	Done   int `json:"done,omitzero"`
	Unsure int `json:"unsure,omitzero"`

	effects   bool
	suspended bool
}

// Unaccounted reports whether c may have had an effect that nobody has accounted for.
func (c Call) Unaccounted() bool { return c.effects && !c.suspended && c.Resolution == "" }

// InDoubt returns the calls with effects that were cut off and not yet resolved.
func (s *State) InDoubt() (calls []Call) {
	for _, c := range s.turn.Open {
		if c.Unaccounted() && s.Activity() == requestlog.Unfinished {
			calls = append(calls, c)
		}
	}
	return calls
}

// Call returns a call that has no result yet.
func (s *State) Call(id requestlog.CallID) (Call, bool) {
	if i := s.find(id); i >= 0 {
		return s.turn.Open[i], true
	}
	return Call{}, false
}

func (s *State) find(id requestlog.CallID) int {
	return slices.IndexFunc(s.turn.Open, func(c Call) bool { return c.ID == id })
}

// update changes an open call, and if upward is set the calls above it too.
func (s *State) update(id requestlog.CallID, upward bool, change func(*Call)) (found bool) {
	i := s.find(id)
	if i < 0 {
		return false
	}
	s.turn.Open = slices.Clone(s.turn.Open)
	for ; i >= 0; i = s.find(s.turn.Open[i].Parent) {
		if change(&s.turn.Open[i]); !upward {
			break
		}
	}
	return true
}

func notOpen(id requestlog.CallID) error { return fmt.Errorf("call %s is not open", id) }

func (s *State) call(r requestlog.Record, b *requestlog.Called) error {
	switch {
	case b.Call == "" || s.find(b.Call) >= 0:
		return errors.New("it names no new call")
	case s.turn.Steps == 0:
		return errors.New("the call belongs to no step")
	case b.Parent == "":
	case b.Ref != "" || len(b.Args) > 0:
		return errors.New("a hidden call's arguments are never stored")
	case !s.update(b.Parent, false, func(c *Call) { c.Started = true }): // or it would repeat its calls
		return notOpen(b.Parent)
	}
	c := Call{ID: b.Call, Parent: b.Parent, Seq: r.Seq, Tool: b.Tool, Ref: b.Ref, Args: b.Args}
	s.turn.Open = append(slices.Clip(s.turn.Open), c)
	return nil
}

func (s *State) start(b *requestlog.Started) error {
	c, open := s.Call(b.Call)
	switch {
	case !open:
		return notOpen(b.Call)
	case c.Started:
		return fmt.Errorf("call %s has already run", b.Call)
	case b.Effect > requestlog.Delegates:
		return fmt.Errorf("call %s has the unknown effect %d", b.Call, b.Effect)
	}
	s.update(b.Call, false, func(c *Call) {
		c.Started, c.effects = b.Effect != requestlog.ReadOnly, b.Effect == requestlog.HasEffects
		c.suspended = false // it may have waited for its own request until now
	})
	s.use(c.Tool)
	return s.change(b.Boundary)
}

func (s *State) finish(b *requestlog.Finished) error {
	c, open := s.Call(b.Call)
	switch {
	case !open:
		return notOpen(b.Call)
	case b.Tool != c.Tool || b.Hidden != (c.Parent != ""):
		return fmt.Errorf("it misnames call %s", b.Call)
	case b.Hidden && (len(b.Data) > 0 || b.Note != ""):
		return errors.New("a hidden call's result is never stored")
	case slices.ContainsFunc(s.turn.Open, func(o Call) bool { return o.Parent == b.Call }):
		return fmt.Errorf("a call below %s has no result yet", b.Call)
	case s.Pending() != nil && s.Pending().Call == b.Call:
		return fmt.Errorf("the request of call %s is pending", b.Call)
	}
	switch {
	case !c.effects || b.Code == negotiation.CodeNotHappened:
	case b.Code == negotiation.CodeOutcomeUnknown:
		s.update(c.Parent, true, func(c *Call) { c.Unsure++ })
	default:
		s.update(c.Parent, true, func(c *Call) { c.Done++ })
	}
	if b.Code != "" {
		s.turn.FailedCalls++
	}
	if b.Code == "" || b.Code == negotiation.CodeFailed {
		s.use(c.Tool)
	}
	i := s.find(b.Call)
	s.turn.Open = slices.Concat(s.turn.Open[:i], s.turn.Open[i+1:])
	return nil
}

func (s *State) use(tool string) {
	if !slices.Contains(s.turn.Tools, tool) {
		s.turn.Tools = append(slices.Clip(s.turn.Tools), tool)
	}
}

func (s *State) resolve(b *requestlog.Resolved) error {
	if err := b.Resolution.Validate(); err != nil {
		return err
	}
	if c, _ := s.Call(b.Call); !c.Unaccounted() || s.Activity() != requestlog.Unfinished {
		return fmt.Errorf("call %s is not in doubt", b.Call)
	}
	s.update(b.Call, false, func(c *Call) { c.Resolution = b.Resolution })
	return nil
}
