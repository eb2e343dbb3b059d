package lineage

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A GatedCall is how a call of a gated turn stands at one moment.
type GatedCall struct {
	// ID is the same whenever the same call is asked for, so it can be an idempotency key.
	ID      requestlog.CallID    `json:"call"`
	Session requestlog.SessionID `json:"session"`
	Turn    requestlog.TurnKey   `json:"turn"`
	Tool    string               `json:"tool"`
	Args    json.RawMessage      `json:"args"` // as they were first given
	Key     string               `json:"key,omitzero"`
	Time    time.Time            `json:"time,omitzero"` // when it was first asked for
	AskedBy string               `json:"asked_by,omitzero"`
	// Round counts from 1, and rises each time that a closed call is reopened.
	Round int                   `json:"round"`
	State negotiation.CallState `json:"state"`
	// Request is this round's, if a person was asked.
	Request requestlog.RequestID `json:"request,omitzero"`
	// Until is when the request expires, the approval lapses or the lease runs
	// out. For a call in doubt it is when the doubt began.
	Until time.Time `json:"until,omitzero"`
	// By and Reason are those of the person who denied or resolved the call.
	By     string `json:"by,omitzero"`
	Reason string `json:"reason,omitzero"`
	// Resolution is set if the call stands as a person resolved it.
	Resolution requestlog.Resolution `json:"resolution,omitzero"`
	// Closure is why a closed call did not run.
	Closure negotiation.Closure `json:"closure,omitzero"`
	// Status and Result are those of a call that is done. It may have no result.
	Status negotiation.CallStatus `json:"status,omitzero"`
	Result json.RawMessage        `json:"result,omitzero"`
	// Message says how it stands, in words for the model.
	Message string `json:"message,omitzero"`
}

// stateOf is the whole rule of a gated call's state. The first case that fits wins.
func (s *State) stateOf(c *gated, now time.Time, p negotiation.Policy) negotiation.CallState {
	needsAnswer := (c.needsAnswer || p.Asks(c.first.Tool)) && !s.approvalOf(c).Usable(now)
	switch {
	case c.status != "":
		return negotiation.CallDone
	case c.inDoubt(now):
		return negotiation.CallInDoubt
	case c.claimed():
		return negotiation.CallRunning
	case s.refusals.get(c.first.Fingerprint) != nil:
		return negotiation.CallDenied
	case !s.unfinished():
		return negotiation.CallTurnOver
	case p.Forbids(s.boundary, c.first.Tool):
		return negotiation.CallForbidden
	case needsAnswer && s.denial != nil:
		return negotiation.CallDenied
	case s.closureOf(c, now) != "":
		return negotiation.CallClosed
	case needsAnswer:
		return negotiation.CallPending
	case s.anyInDoubt(now):
		return negotiation.CallBlocked
	}
	return negotiation.CallAllowed
}

func (c *gated) inDoubt(now time.Time) bool { return c.claimed() && !now.Before(c.until) }

func (s *State) anyInDoubt(now time.Time) bool {
	for id := range s.gate.open.all() {
		if s.gate.calls.get(id).inDoubt(now) {
			return true
		}
	}
	return false
}

// closureOf returns why the call's round has ended with no run and no refusal,
// if it has. A deadline counts before any record says so.
func (s *State) closureOf(c *gated, now time.Time) negotiation.Closure {
	r := s.Request(c.request)
	switch {
	case c.closure != "" || r == nil:
		return c.closure
	case r.Outcome.Class == "" && r.Expired(now):
		return negotiation.TimedOut
	case r.Outcome.Class == negotiation.Conflicted:
		return negotiation.Aborted
	case r.unused() && !r.Usable(now):
		return negotiation.Lapsed
	}
	return r.Outcome.Closure
}

// GatedCall returns how a call of the latest turn stands at a time and under a policy.
func (s *State) GatedCall(id requestlog.CallID, now time.Time, p negotiation.Policy) (GatedCall, bool) {
	c := s.gate.calls.get(id)
	if c == nil {
		return GatedCall{}, false
	}
	return s.describe(c, now, p), true
}

// GatedCalls returns the calls of the latest turn, oldest first. With onlyOpen it
// returns those that await an answer, a start or a report.
func (s *State) GatedCalls(onlyOpen bool, now time.Time, p negotiation.Policy) []GatedCall {
	var chosen []*gated
	if onlyOpen {
		for id := range s.gate.open.all() {
			chosen = append(chosen, s.gate.calls.get(id))
		}
	} else {
		for _, c := range s.gate.calls.all() {
			chosen = append(chosen, c)
		}
	}
	slices.SortFunc(chosen, func(a, b *gated) int { return cmp.Compare(a.seq, b.seq) })
	var list []GatedCall
	for _, c := range chosen {
		list = append(list, s.describe(c, now, p))
	}
	return list
}

func (s *State) describe(c *gated, now time.Time, p negotiation.Policy) GatedCall {
	call := GatedCall{
		ID: c.first.Call, Session: s.head.Session, Turn: s.turn.Began.Key, Tool: c.first.Tool, Args: c.first.Args, Key: c.first.Key,
		Time: c.time, AskedBy: c.askedBy, Round: int(c.round), State: s.stateOf(c, now, p), Request: c.request, Until: s.until(c),
	}
	if r := c.resolution; r != nil && (c.status != "" || c.closure == negotiation.NotHappened) {
		call.Resolution, call.By, call.Reason = r.Resolution, r.By, r.Why
	}
	refusal := s.refusals.get(c.first.Fingerprint)
	switch {
	case call.State == negotiation.CallDone:
		call.Status = c.status
		if c.reported != nil {
			call.Result = c.reported.Result
		}
	case call.State == negotiation.CallClosed:
		call.Closure = s.closureOf(c, now)
	case call.State == negotiation.CallDenied && refusal != nil:
		call.By, call.Reason = refusal.Outcome.Answer.By, refusal.Outcome.Answer.Reason
	case call.State == negotiation.CallDenied:
		call.By, call.Reason = s.denial.By, s.denial.Reason
	}
	call.Message = s.message(call)
	return call
}

// until returns when time alone will change the call, or the zero time.
func (s *State) until(c *gated) time.Time {
	switch approval := s.approvalOf(c); {
	case !s.unfinished():
		return time.Time{}
	case s.pending.get(c.request) != nil:
		return s.Request(c.request).Deadline
	case approval != nil && approval.useWithin > 0:
		return approval.lapsesAt()
	}
	return c.until
}
