// Package errcode gives the engine's errors the stable names that clients see.
package errcode

import (
	"errors"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A Code is the stable name of an error. None is ever a "no".
type Code string

// The codes. docs/api.md says what each means.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Gone        Code = "gone"
	Busy        Code = "busy"
	InDoubt     Code = "in_doubt"
	KeyReused   Code = "key_reused"
	Settled     Code = "settled"
	Changed     Code = "changed"
	NotAllowed  Code = "not_allowed"
	NotEligible Code = "not_eligible"
	NotHolder   Code = "not_holder"
	TooLarge    Code = "too_large"
	Limit       Code = "limit"
	Damaged     Code = "damaged"
	Unavailable Code = "unavailable"
)

// refusals is in order: the first that matches wins.
var refusals = []struct {
	err  error
	code Code
}{
	{engine.ErrTooLarge, TooLarge},
	{engine.ErrInvalid, Invalid},
	{engine.ErrLimit, Limit},
	{engine.ErrBusy, Busy},
	{engine.ErrInDoubt, InDoubt},
	{engine.ErrKeyReused, KeyReused},
	{engine.ErrNotInDoubt, Settled},
	{engine.ErrChanged, Changed},
	{engine.ErrNotAllowed, NotAllowed},
	{engine.ErrNotEligible, NotEligible},
	{engine.ErrNotHolder, NotHolder},
}

// A Field names the part of a request that an error is about.
type Field string

// Args is a call's arguments. The model can correct those, and no other field.
const Args Field = "args"

// FieldOf returns the field that an error from the engine is about, or "".
func FieldOf(err error) Field {
	if errors.Is(err, engine.ErrArguments) {
		return Args
	}
	return ""
}

// Of returns the code of an error from the engine.
func Of(err error) Code {
	for _, refusal := range refusals {
		if errors.Is(err, refusal.err) {
			return refusal.code
		}
	}
	p, parked := errors.AsType[*lineage.Parked](err)
	switch {
	case parked && p.Reason.Retired():
		return Gone
	case lineage.ParkOf(err) != nil || errors.Is(err, requestlog.ErrIndex):
		return Damaged
	case errors.Is(err, requestlog.ErrNotFound):
		return NotFound
	}
	return Unavailable
}
