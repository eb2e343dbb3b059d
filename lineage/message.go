package lineage

import (
	"fmt"

	"github.com/turnstate/turnstate/negotiation"
)

// message tells the model how a gated call stands. Only a person's refusal is
// ever called a denial.
func (s *State) message(c GatedCall) string {
	switch c.State {
	case negotiation.CallDenied:
		text := "The user denied this call, and it did not run."
		if c.Request == "" || s.Request(c.Request).Outcome.Class != negotiation.Denied {
			text = "The user denied an earlier request in this turn, so this call did not run."
		}
		if c.Reason != "" {
			text += fmt.Sprintf(" Their reason: %q.", c.Reason)
		}
		if s.denial == nil {
			return text + " Do not repeat it with the same arguments. You may ask for something else."
		}
		return text + " Do not ask again in this turn. Tell the user what you could not do."
	case negotiation.CallForbidden:
		return "The host forbids this tool, so the call did not run. Tell the user what you could not do."
	case negotiation.CallClosed:
		return closureMessage(c.Closure) + " Nobody said no. Make the call again if you still need it."
	case negotiation.CallTurnOver:
		return "The turn has ended, so the call did not run. Nobody said no."
	case negotiation.CallPending:
		return "The call is waiting for a person's approval, and has not run."
	case negotiation.CallBlocked:
		return "The call has not run, because another call of this turn is in doubt. A person must resolve that one first."
	case negotiation.CallRunning:
		return "The call is running. Do not repeat it."
	case negotiation.CallInDoubt:
		return "The call was cut off, and may have taken effect. Do not repeat it. A person must find out what happened."
	case negotiation.CallDone:
		return statusMessage(c.Status)
	default:
		return ""
	}
}

func closureMessage(why negotiation.Closure) string {
	switch why {
	case negotiation.TimedOut:
		return "The call did not run, because nobody answered in time."
	case negotiation.Lapsed:
		return "The call did not run, because its approval was not used in time."
	case negotiation.NotHappened:
		return "The call was started, but had no effect."
	default:
		return fmt.Sprintf("The call did not run, because its request was closed (%s).", why)
	}
}

func statusMessage(status negotiation.CallStatus) string {
	switch status {
	case negotiation.CallSucceeded:
		return "The call has run, and succeeded. Do not repeat it."
	case negotiation.CallFailed:
		return "The call has run, and failed. It will not run again with these arguments in this turn."
	default:
		return "The call was started, and it is unknown whether it took effect. Check before you do anything like it again."
	}
}
