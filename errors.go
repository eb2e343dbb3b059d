package turnstate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/errcode"
	"github.com/turnstate/turnstate/lineage"
)

// These say why a call gave no result. Test for them with [errors.Is]. Only ErrDenied is a "no".
var (
	// ErrDenied means that a person or a rule said no.
	ErrDenied = errors.New("the call was denied")
	// ErrClosed means that time ran out, or the turn ended. While the turn lasts, the same call asks anew.
	ErrClosed = errors.New("the call was closed")
	// ErrAlreadyRan means that the call ran before, and failed, ended unknown or left no result.
	ErrAlreadyRan = errors.New("the call has already run")
	// ErrBadArguments means that the gate cannot take the arguments. Nobody was asked, and the model can correct them.
	ErrBadArguments = errors.New("the arguments were refused")
	// ErrPending means that nobody has answered, and the tool suspends. Make the same call later, in any process.
	ErrPending = errors.New("the call is waiting for approval")
	// ErrInDoubt means that this call, or another of its session, has started and has no recorded outcome.
	ErrInDoubt = errors.New("a call is in doubt")
	// ErrNotRecorded is the [ErrInDoubt] of a tool that ran, when the gate could not record that.
	// The tool's result comes with it.
	ErrNotRecorded = errors.New("the call's outcome was not recorded")
)

// A tool's error may have come after its effect, so its outcome is recorded as
// unknown, unless the error wraps one of these.
var (
	// ErrFailed says that the tool ran and failed, with no effect.
	ErrFailed = errors.New("the call failed")
	// ErrNotHappened says that the tool never got as far as trying. The call may be approved again.
	ErrNotHappened = errors.New("the call had no effect")
)

// An Error is why a step of a turn gave no result. It wraps the tool's own error, if there was one.
type Error struct {
	// Code is the call's state, the status that was recorded for a tool's error, an error
	// code of the HTTP API, or one of unreachable, bad_reply, not_recorded, name_clash and bad_webhook.
	Code string
	// Call is the call that it is about, if any.
	Call *Call

	text     string
	cause    error
	field    errcode.Field
	forModel bool
}

func (e *Error) Error() string { return e.text }

func (e *Error) Unwrap() error { return e.cause }

// Is finds [ErrInDoubt] in each code that means it.
func (e *Error) Is(target error) bool {
	return target == ErrInDoubt && hasCode(e, errcode.InDoubt, errcode.Busy, codeBlocked, codeNotRecorded)
}

// ForModel reports whether the agent can go on after this error of [Tool.Call],
// with the error's text as the tool's result. If not, stop the agent.
func ForModel(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.forModel
}

// The client's own codes.
const (
	codeUnreachable errcode.Code = "unreachable"
	codeBadReply    errcode.Code = "bad_reply"
	codeNotRecorded errcode.Code = "not_recorded"
	codeNameClash   errcode.Code = "name_clash"
	codeBadWebhook  errcode.Code = "bad_webhook"
	codeBlocked     errcode.Code = "blocked"
)

const errorPrefix = "turnstate: "

func failure(code errcode.Code, format string, args ...any) *Error {
	return &Error{Code: string(code), text: errorPrefix + fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *Error { return failure(errcode.Invalid, format, args...) }

func unexpected(call lineage.Call) *Error {
	return failure(codeBadReply, "the gate gave the unexpected state %q, so the tool was not run; check the URL, or upgrade this client", call.State)
}

// notRun is the error of a call whose state keeps it from running.
func notRun(sentinel error, call lineage.Call) *Error {
	stops := errors.Is(sentinel, ErrPending) || errors.Is(sentinel, ErrInDoubt)
	return &Error{Code: string(call.State), Call: callOf(call), text: call.Message, cause: sentinel, forModel: !stops}
}

func badArguments(fault string) *Error {
	words := fmt.Sprintf("The call did not run, because its arguments were refused: %s. Correct them, and call it again.", fault)
	return &Error{Code: string(errcode.Invalid), text: words, cause: ErrBadArguments, forModel: true}
}

// blameArguments finds the gate's refusal of arguments, such as a mark in the place of a secret.
func blameArguments(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.field == errcode.Args {
		return badArguments(strings.TrimPrefix(strings.TrimPrefix(e.text, errorPrefix), "the arguments: "))
	}
	return err
}

func hasCode(err error, codes ...errcode.Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, errcode.Code(e.Code))
}
