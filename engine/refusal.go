package engine

import (
	"fmt"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Refusal is why a call may not run, or what became of its request. It is the
// call's result, and its message tells the model what it can do next.
type Refusal struct {
	Code    negotiation.Code
	Message string
	Needs   negotiation.Expansion // the smallest expansion that would do, or the part in conflict

	outcome requestlog.Seq // of the request's outcome that led to it, if one did
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Message }

func (r *Refusal) from(request *lineage.Request) *Refusal {
	r.outcome = request.OutcomeSeq
	return r
}

const carryOn = "Go on within the boundary, or tell the user what you could not do."

func required(missing negotiation.Expansion) *Refusal {
	return &Refusal{
		Code: negotiation.CodeBoundaryRequired, Needs: missing,
		Message: fmt.Sprintf("The call did not run, because it needs: %s. Ask for that with request_boundary, then call again.", missing),
	}
}

func conflict(denied negotiation.Expansion) *Refusal {
	return &Refusal{
		Code: negotiation.CodeConflict, Needs: denied,
		Message: fmt.Sprintf("The host forbids this, and it cannot be asked for: %s. %s", denied, carryOn),
	}
}

func invalid(cause error) *Refusal {
	return &Refusal{
		Code:    negotiation.CodeInvalidDeclaration,
		Message: fmt.Sprintf("The declaration is invalid: %v. Correct it and try again.", cause),
	}
}

func negotiationClosed(missing negotiation.Expansion) *Refusal {
	return &Refusal{
		Code: negotiation.CodeNegotiationClosed, Needs: missing,
		Message: "The user denied a request in this turn, so nothing more can be asked for. Tell the user what you could not do.",
	}
}

func notAsked(x negotiation.Expansion, why string) *Refusal {
	return &Refusal{
		Code: negotiation.CodeClosed, Needs: x,
		Message: fmt.Sprintf("The user was not asked, because %s. This is not a denial. You may ask again in a later step.", why),
	}
}

// refusalOf returns what an outcome means to the call that asked for x, or nil
// for an approval.
func refusalOf(o negotiation.Outcome, x negotiation.Expansion) *Refusal {
	switch o.Class {
	case negotiation.Approved:
		return nil
	case negotiation.Denied:
		reason := ""
		if o.Answer.Reason != "" {
			reason = fmt.Sprintf(" Their reason: %q.", o.Answer.Reason)
		}
		return &Refusal{
			Code: negotiation.CodeDenied, Needs: x,
			Message: fmt.Sprintf("The user denied the request.%s Do not ask again in this turn. %s", reason, carryOn),
		}
	case negotiation.Conflicted:
		return conflict(x)
	default:
		return &Refusal{
			Code: negotiation.CodeClosed, Needs: x,
			Message: fmt.Sprintf("Nobody answered the request (%s). This is not a denial. Ask again if request_boundary is offered, or go on without it.", o.Closure),
		}
	}
}
