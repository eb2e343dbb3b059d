package turnstate

import (
	"context"
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

// A Tool is a guarded function, and the options of its calls. Make one with
// [Guard]. A copy is the same tool, and may have other options.
type Tool[A, R any] struct {
	// Suspend makes a call fail with [ErrPending] in place of waiting for a person.
	Suspend bool
	// Ask says whether a call needs an answer. Nil means unless a rule allows it. One that
	// needs none still runs at most once, and a rule can still require an answer.
	Ask func(A) bool
	// Summary describes a call to the approver, who is also shown all of its arguments.
	Summary func(A) string
	// Key tells apart calls that are different on purpose, so that neither is taken for a duplicate of the other.
	Key func(A) string
	// Repeatable says that the function is harmless to run again, so that nobody is asked about a duplicate.
	Repeatable bool
	// ExpiresIn is the time to answer, and UseWithin the time to use an approval. Zero means 24 hours.
	ExpiresIn, UseWithin time.Duration
	// Lease is how long the function may run before its call is in doubt. Zero means
	// for as long as this process lives, up to an hour.
	Lease time.Duration

	name      string
	run       *func(context.Context, string, A) (R, error) // a pointer, so that tools can be compared
	ref, step string
}

// A Result is what a call gave. Give the model all of it.
type Result[R any] struct {
	Value R `json:"result"`
	// Replay is set if the function ran earlier and was not run again. It says so, in words for the model.
	Replay string `json:"replay,omitzero"`
}

// Guard returns a tool that runs the function only after a person has approved its
// arguments. A and R travel as JSON, and A must become an object that reads back
// unchanged. The call's id survives every retry, so it can be an idempotency key.
func Guard[A, R any](name string, run func(ctx context.Context, callID string, args A) (R, error)) Tool[A, R] {
	return Tool[A, R]{name: name, run: &run}
}

// For returns the tool for one tool call of a framework, by the framework's id for it.
// The step, such as the number of messages so far, tells apart two uses of one id.
// Calls with the same id and step are then one call, and twins with two ids are two.
func (t Tool[A, R]) For(toolCallID string, step int) Tool[A, R] {
	t.ref, t.step = toolCallID, ""
	if toolCallID != "" {
		t.step = strconv.Itoa(step)
	}
	return t
}

// Call asks the gate, waits for the answer, runs the function with the arguments
// as they were shown, and records how that went. If ctx ends the wait, the request
// stays pending. See [ForModel] for what to do with an error.
func (t Tool[A, R]) Call(ctx context.Context, turn *Turn, args A) (result Result[R], _ error) {
	if err := t.check(turn); err != nil {
		return result, err
	}
	shown, text, err := asShown(args)
	if err != nil {
		return result, notShown[A](err)
	}
	p, err := t.propose(args, text)
	if err != nil {
		return result, err
	}
	a := &attempt{turn: turn, lease: t.Lease}
	if err := a.claim(ctx, p, t.Suspend); err != nil {
		return result, blameArguments(err)
	}
	if a.call.State == negotiation.CallDone {
		if a.call.Status != negotiation.CallSucceeded || json.Unmarshal(a.call.Result, &result.Value) != nil {
			return Result[R]{}, notRun(ErrAlreadyRan, a.call)
		}
		result.Replay = a.call.Message
		return result, nil
	}
	err = a.run(ctx, func() (_ any, err error) {
		result.Value, err = (*t.run)(ctx, string(a.call.ID), shown)
		return result.Value, err
	})
	return result, err
}

// check finds the program's own mistakes, before anybody is asked.
func (t Tool[A, R]) check(turn *Turn) error {
	switch {
	case t.run == nil || *t.run == nil:
		return invalid("the tool has no function; make it with Guard")
	case turn == nil || turn.gate == nil:
		return invalid("%s was called with no turn; get one from Client.Begin", t.name)
	case t.Lease != 0 && (t.Lease < minLease || t.Lease > maxLease):
		return invalid("the lease of %s is %v, and must be from %v to %v", t.name, t.Lease, minLease, maxLease)
	}
	return turn.claimName(t.name, t.run)
}

func (t Tool[A, R]) propose(args A, text json.RawMessage) (engine.Proposal, error) {
	p := engine.Proposal{
		Tool: t.name, Args: text, Ref: t.ref, Step: t.step, Repeatable: t.Repeatable,
		ExpiresIn: t.ExpiresIn, UseWithin: t.UseWithin,
	}
	if t.Ask != nil {
		p.AlwaysAsk = t.Ask(args)
		p.NoApproval = !p.AlwaysAsk
	}
	if t.Summary != nil {
		p.Summary = readable(t.Summary(args), maxSummary)
	}
	if t.Key != nil {
		p.Key = t.Key(args)
	}
	if !utf8.ValidString(p.Tool) || !utf8.ValidString(p.Key) { // JSON would make two such texts the same
		return p, invalid("the name and the key of %q must be UTF-8", t.name)
	}
	return p, nil
}
