package engine

import (
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

var (
	// ErrInvalid means that an argument is malformed or over a limit. Nothing was written.
	ErrInvalid = errors.New("the input is invalid")
	// ErrTooLarge is the [ErrInvalid] of arguments, a result or other input over its limit of size.
	ErrTooLarge = errors.New("the input is too large")
	// ErrArguments is the [ErrInvalid] of a gated call's arguments, which the model can correct.
	ErrArguments = errors.New("the call's arguments are invalid")
	// ErrLimit means that a gated turn has no room for another call, request or result.
	ErrLimit = errors.New("the turn has reached a limit")
	// ErrForbidden means that the host's policy or a deny entry does not permit a change.
	ErrForbidden = errors.New("the change is forbidden")
	// ErrFinished means that an operation needs an unfinished turn, and the turn is over.
	ErrFinished = errors.New("the turn is over")
	// ErrNotInDoubt means that a call cannot be resolved, because its outcome is known or it never started.
	ErrNotInDoubt = errors.New("the call is not in doubt")
	// ErrInDoubt means that a gated call may have taken effect, and a person must resolve it first.
	ErrInDoubt = errors.New("a call is in doubt")
	// ErrNotAllowed means that a gated call may not start, or not by this attempt.
	ErrNotAllowed = errors.New("the call may not start")
	// ErrNotEligible means that a call needs other people's yes than this person's. Nothing was written.
	ErrNotEligible = errors.New("this person cannot approve the call")
	// ErrNotHolder means that a gated call is not this attempt's to finish, or was finished otherwise.
	ErrNotHolder = errors.New("the attempt does not hold the call")
	// ErrBusy means that a host that is alive is running the session's turn, or one of its gated calls.
	// A program without the sandbox also gets it for a turn that crashed in a sandboxed command.
	ErrBusy = errors.New("a live host is running this turn")
	// ErrChanged means that what a person acted on is no longer as they saw it. Nothing was done.
	ErrChanged = errors.New("it has changed since it was shown")
	// ErrKeyReused means that a turn key came again with other input.
	ErrKeyReused = errors.New("the turn key was already used with other input")
	// ErrEnded means that the segment has ended, or was taken over, and can
	// record and start nothing more.
	ErrEnded = errors.New("the segment has ended")
	// ErrFinal means that the budget is spent, so the model's response must
	// finish the turn and its calls must not run.
	ErrFinal = errors.New("only the final step is left, in which no call runs")
	// ErrSteered means that input came which the model has not seen. Read the
	// history, and ask the model again.
	ErrSteered = errors.New("the turn has new input")
	// ErrSuspend is what a [Client] returns to leave its request pending. The
	// asking call and every later one then fail with it; leave them without a
	// result, and end the segment as suspended.
	ErrSuspend = errors.New("the request is left pending")
	// ErrStopped records that the user stopped the turn: cancel the context with it as the
	// cause. A deadline times a pending request out, and any other cause aborts it.
	ErrStopped = errors.New("the turn was stopped")
)

// Settled is the error for an answer that came too late.
type Settled struct {
	Request requestlog.RequestID
	Outcome negotiation.Outcome // the one that won
}

func (s *Settled) Error() string {
	return fmt.Sprintf("request %s already has its outcome: %s", s.Request, s.Outcome)
}

// A CallError is a refusal because of how a call stands. Err is
// [ErrNotAllowed], [ErrNotHolder], [ErrNotInDoubt], [ErrChanged], [ErrInDoubt] or [ErrBusy].
type CallError struct {
	Err  error
	Call lineage.Call
}

func refuseCall(sentinel error, call lineage.Call) error {
	return &CallError{Err: sentinel, Call: copyCall(call)}
}

func (e *CallError) Error() string {
	text := fmt.Sprintf("call %s of %s is %s", e.Call.ID, e.Call.Tool, e.Call.State)
	switch {
	case errors.Is(e.Err, ErrNotHolder):
		return text + ", and this attempt cannot finish it so"
	case errors.Is(e.Err, ErrNotInDoubt):
		return text + ", so there is nothing to resolve"
	case errors.Is(e.Err, ErrChanged):
		return fmt.Sprintf("%s in round %d, which is not the round that was shown; look at it again", text, e.Call.Round)
	case !e.Call.Facts.Gated:
		return text + ", and a segment holds it"
	case e.Call.Message == "":
		return text + ", but this attempt has started it before; use a new one"
	}
	return text + ". " + e.Call.Message
}

func (e *CallError) Unwrap() error { return e.Err }

// as returns err with its message unchanged, such that [errors.Is] also finds
// the sentinel in it. It returns nil for nil.
func as(sentinel, err error) error {
	if err == nil {
		return nil
	}
	return classified{err, sentinel}
}

func badArguments(err error) error { return as(ErrArguments, as(ErrInvalid, err)) }

type classified struct {
	error
	sentinel error
}

func (c classified) Unwrap() []error { return []error{c.error, c.sentinel} }
