package engine

import (
	"slices"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A ledger is what a segment remembers of its refusals, in order to end
// honestly. It is never stored, so every segment starts with an empty one.
type ledger struct {
	budget negotiation.Budget
	needs  []need
	// invalid names the tools whose last declaration was invalid.
	invalid []string
}

type need struct {
	expansion negotiation.Expansion
	hidden    bool
}

// refuse notes a refusal, and returns it. A call is not charged for an outcome
// from an earlier segment, nor if it was dispatched before the latest answer, of
// which it could not know.
func (l *ledger) refuse(call *Call, r *Refusal) *Refusal {
	g := call.segment
	if call.dispatched >= g.session.state.Turn().Answered && (r.outcome == 0 || r.outcome > g.first) {
		l.budget.Charge(r.Code)
	}
	if r.Code == negotiation.CodeInvalidDeclaration && !slices.Contains(l.invalid, call.Tool) {
		l.invalid = append(l.invalid, call.Tool)
	}
	if !r.Needs.IsZero() {
		l.needs = append(l.needs, need{expansion: r.Needs, hidden: call.parent != nil})
		r.Needs = copyExpansion(r.Needs)
	}
	return r
}

// declared notes a tool's valid declaration.
func (l *ledger) declared(tool string) {
	l.invalid = slices.DeleteFunc(l.invalid, func(t string) bool { return t == tool })
}

// forget drops the needs that b covers.
func (l *ledger) forget(b negotiation.Boundary) {
	l.needs = slices.DeleteFunc(l.needs, func(n need) bool { return covers(b, n.expansion) })
}

func covers(b negotiation.Boundary, x negotiation.Expansion) bool {
	verdict, _ := b.Judge(x)
	return verdict == negotiation.Covered
}

// verdict says how the turn ends if the model finishes now.
func (l *ledger) verdict(state *lineage.State, live negotiation.Boundary) *requestlog.Ended {
	end := new(requestlog.Ended)
	var listed negotiation.Expansion
	list := func(x negotiation.Expansion) {
		if !covers(negotiation.Boundary{Allow: listed}, x) && len(end.Needs) < maxNeeds {
			end.Needs, listed = append(end.Needs, x), listed.With(x)
		}
	}
	denial := state.Denial()
	if denial != nil {
		list(state.Request(denial.Request).Question.Expansion)
	}
	if r := state.LastRequest(); r != nil && r.Outcome.Class != negotiation.Approved && !covers(live, r.Question.Expansion) {
		list(r.Question.Expansion)
	}
	for _, n := range l.needs {
		switch {
		case covers(live, n.expansion):
		case n.hidden:
			end.HiddenNeeds = true
		default:
			list(n.expansion)
		}
	}
	end.Status, end.Cause = l.budget.Status(negotiation.Standing{
		Denied: denial != nil, Unmet: len(end.Needs) > 0 || end.HiddenNeeds, Invalid: len(l.invalid) > 0,
	})
	return end
}
