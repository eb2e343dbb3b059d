package lineage

import (
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func (s *State) request(r requestlog.Record, b *requestlog.Requested) error {
	switch {
	case s.denial != nil:
		return errors.New("the turn holds a denial")
	case s.Pending() != nil:
		return errors.New("another request is pending")
	case b.Request == "" || s.Request(b.Request) != nil:
		return errors.New("it names no new request")
	case b.Call != "" && !s.update(b.Call, true, func(c *Call) { c.Request = b.Request }):
		return notOpen(b.Call)
	}
	s.requests = &Request{
		ID: b.Request, Session: r.Session, Call: b.Call, Seq: r.Seq, Time: r.Time, Question: b.Question,
		earlier: s.requests,
	}
	return b.Question.Validate()
}

func (s *State) close(r requestlog.Record, b *requestlog.Closed) error {
	if p := s.Pending(); p == nil || p.ID != b.Request {
		return fmt.Errorf("request %s is not pending", b.Request)
	}
	s.requests = s.requests.settle(b.Request, b.Outcome(), r.Seq)
	s.turn.StepClosed = s.turn.StepClosed || s.requests.Call != ""
	return check(b.Closure != "", "it gives no closure")
}

// Accepts reports whether d can still be the outcome of the request. The first
// outcome wins, but a "no" to a request that merely closed is still a no.
func (s *State) Accepts(id requestlog.RequestID, d negotiation.Decision) bool {
	r := s.Request(id)
	if r == nil || s.Activity() == requestlog.Idle {
		return false
	}
	if d == negotiation.Deny {
		return r.Outcome.Class == "" || r.Outcome.Class == negotiation.Closed
	}
	return r.Outcome.Class == "" && s.denial == nil
}

func (s *State) answer(r requestlog.Record, b *requestlog.Answered) error {
	if err := b.Answer.Validate(); err != nil {
		return err
	}
	if !s.Accepts(b.Request, b.Answer.Decision) {
		return fmt.Errorf("request %s awaits no such answer", b.Request)
	}
	outcome := b.Outcome()
	s.requests = s.requests.settle(b.Request, outcome, r.Seq)
	if outcome.Class != negotiation.Conflicted {
		s.turn.Answered = r.Seq
	}
	if outcome.Class != negotiation.Denied {
		return s.change(b.Boundary)
	}
	if s.denial == nil {
		s.denial = &Denial{
			Request: b.Request, Seq: r.Seq, Time: r.Time, About: s.Request(b.Request).Question.Expansion.String(),
			By: b.Answer.By, Reason: b.Answer.Reason,
		}
	}
	return check(b.Boundary == nil, "a denial changes the boundary")
}

// settle returns a copy of the list in which one request has its outcome.
func (r Request) settle(id requestlog.RequestID, o negotiation.Outcome, seq requestlog.Seq) *Request {
	if r.ID == id {
		r.Outcome, r.OutcomeSeq = o, seq
	} else {
		r.earlier = r.earlier.settle(id, o, seq)
	}
	return &r
}
