package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// StartCall claims an allowed call for one attempt, and uses up its approval. Run
// the tool only if it returns nil. Of racing attempts one wins, and the rest get
// a [*CallError] with [ErrNotAllowed].
//
// It judges the call again, and charges each limit that counts it. If the rules or a limit
// now need more than the call has, it is pending again, and the next ask opens a request.
//
// The attempt is a random id, made afresh each time that the tool's wrapper is
// invoked, and kept secret. The winner may repeat StartCall while the call is
// running, so a lost reply can be retried.
//
// If no result has come when the lease runs out, the call is in doubt, and is
// never handed out again. The lease is from a second to 24 hours, and zero means
// 5 minutes.
func (e *Engine) StartCall(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) (lineage.Call, error) {
	digest, err := attemptDigest(id, attempt)
	if err := errors.Join(err, inRange("the lease", lease, maxLease)); err != nil {
		return lineage.Call{}, err
	}
	return e.onCall(ctx, id, func(d *draft, call lineage.Call) error {
		switch {
		case !call.Facts.Gated:
			return refuseCall(ErrNotAllowed, call)
		case call.State == negotiation.CallRunning && startedLast(call, digest):
			return nil
		case call.State != negotiation.CallAllowed || slices.Contains(call.Facts.Attempts, digest) || call.Facts.Unasked && len(call.Secrets) > 0:
			return refuseCall(ErrNotAllowed, call)
		}
		ruling, _, err := d.withLimits(ctx, call, d.judgeAgain(call))
		if err != nil {
			return err
		}
		if d.rule(id, call.Facts.Ruling, ruling) {
			call, _ = d.Call(id, d.at())
		}
		if call.State == negotiation.CallAllowed {
			if started, err := d.claim(ctx, call, digest, lease); started || err != nil {
				return err
			}
			call, _ = d.Call(id, d.at())
		}
		return refuseCall(ErrNotAllowed, call)
	})
}

// claim starts a call that is allowed under an up-to-date ruling, unless it loses a race for a limit.
func (d *draft) claim(ctx context.Context, call lineage.Call, attempt requestlog.Digest, lease time.Duration) (started bool, _ error) {
	ruling, charged, err := d.charge(ctx, call, false)
	if !charged {
		d.rule(call.ID, call.Facts.Ruling, ruling)
		return false, err
	}
	d.add(&record.Claimed{Call: call.ID, Attempt: attempt, Until: d.after(cmp.Or(lease, defaultLease))})
	d.abortRequestOf(call) // one that a list of tools opened, if that has changed
	return true, nil
}

// RenewCall moves the end of a running call's lease to so long from now. It ends a
// doubt that nobody has settled. Only the attempt that started the call can, and
// anything else gets a [*CallError] with [ErrNotHolder].
func (e *Engine) RenewCall(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) (lineage.Call, error) {
	digest, err := attemptDigest(id, attempt)
	if err := errors.Join(err, inRange("the lease", lease, maxLease)); err != nil {
		return lineage.Call{}, err
	}
	return e.onCall(ctx, id, func(d *draft, call lineage.Call) error {
		if !call.InFlight() || !startedLast(call, digest) {
			return refuseCall(ErrNotHolder, call)
		}
		if err := d.hasRoom(-gatedReserve); err != nil {
			return err
		}
		d.add(&record.Renewed{Call: id, Until: d.after(cmp.Or(lease, defaultLease))})
		return nil
	})
}

func startedLast(call lineage.Call, attempt requestlog.Digest) bool {
	attempts := call.Facts.Attempts
	return len(attempts) > 0 && attempts[len(attempts)-1] == attempt
}

// FinishCall records what came of a call, and its result, which is any JSON value
// or nil. Only the attempt that started it can, and it may repeat the same
// finish. Anything else gets a [*CallError] with [ErrNotHolder].
//
// It counts however late it is, unless another attempt has started or the turn
// has ended. It replaces a person's resolution only if it knows more, which an
// unknown status never does. An unknown outcome is listed with the calls in doubt
// until a person settles it, or for 24 hours.
//
// If the result is refused, as [ErrInvalid] or [ErrLimit], finish the call without one.
func (e *Engine) FinishCall(ctx context.Context, id requestlog.CallID, attempt string, status negotiation.CallStatus, result json.RawMessage) (lineage.Call, error) {
	digest, err := attemptDigest(id, attempt)
	if err == nil && len(result) > 0 {
		result, err = compactJSON("the result", result, maxGatedResult)
	}
	_, valueErr := valueOf("the result", result)
	if err := errors.Join(cmp.Or(err, valueErr), as(ErrInvalid, status.Validate())); err != nil {
		return lineage.Call{}, err
	}
	return e.onCall(ctx, id, func(d *draft, present lineage.Call) error {
		d, call, err := d.whereStarted(ctx, present)
		if err != nil {
			return err
		}
		if !startedLast(call, digest) {
			return refuseCall(ErrNotHolder, present)
		}
		d.reviewLastStart(call)
		result := d.scrubResult(call, result)
		if first := call.Facts.Reported; first != nil {
			firstValue, firstErr := valueOf("the stored result", first.Result)
			value, err := valueOf("the result", result)
			if err = cmp.Or(firstErr, err); err == nil && (first.Status != status || firstValue != value) {
				return refuseCall(ErrNotHolder, present)
			}
			return err
		}
		if call.Facts.Resolution != "" && !knowsMore(status, result, call.Facts.Resolution) {
			return nil
		}
		if turn, _ := d.TurnOf(call.Turn); turn.Status != negotiation.Gated {
			return refuseCall(ErrNotHolder, present)
		}
		if err := d.hasRoom(len(result)); err != nil && len(result) > 0 {
			return err
		}
		if call.ChargedAgainBy(status) {
			if _, _, err := d.charge(ctx, call, true); err != nil {
				return err
			}
		}
		report := &record.Reported{Call: id, Status: status, Result: result}
		if status == negotiation.CallUnknown {
			report.Until = d.after(unsettledFor)
		}
		d.add(report)
		d.abortRequestOf(call) // a later round's
		return nil
	})
}

// knowsMore reports whether a worker's late report adds to what a person found.
func knowsMore(status negotiation.CallStatus, result json.RawMessage, found requestlog.Resolution) bool {
	switch status {
	case negotiation.CallUnknown:
		return false
	case negotiation.CallNotHappened:
		return found != requestlog.NotHappened
	case negotiation.CallSucceeded:
		return found != requestlog.Happened || len(result) > 0
	default:
		return true
	}
}

func (d *draft) abortRequestOf(call lineage.Call) {
	if isPending(&d.State, call.Request) {
		d.close(d.Request(call.Request), negotiation.Aborted)
	}
}

func attemptDigest(id requestlog.CallID, attempt string) (requestlog.Digest, error) {
	err := errors.Join(require(attempt != "", "the attempt has no id"), plainText("the attempt's id", attempt, maxName))
	return attemptOf(id, attempt), err
}

func attemptOf(id requestlog.CallID, attempt string) requestlog.Digest {
	return digestOf("attempt", string(id), attempt)
}
