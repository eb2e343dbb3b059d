package negotiation

// Status is how a segment ended, or [Running] until it does.
type Status string

// The statuses that end a turn.
const (
	Completed         Status = "completed"          // the model finished, and nothing it needed was withheld
	PermissionHandoff Status = "permission_handoff" // something it needed was withheld
	NeedsCorrection   Status = "needs_correction"   // it could not state a valid request
	Superseded        Status = "superseded"         // a new turn began first
	Abandoned         Status = "abandoned"          // an operator ended it
)

// The statuses of a turn that is unfinished.
const (
	Running     Status = "running"
	Suspended   Status = "suspended"   // a request is left pending, to be answered later
	Paused      Status = "paused"      // the host asked to stop at a step's edge
	Stopped     Status = "stopped"     // the user stopped it
	Failed      Status = "failed"      // the model or the host failed
	Interrupted Status = "interrupted" // the host died
	Gated       Status = "gated"       // it has no segments: a host with its own loop asks about each call
)

// Over reports whether s ends its turn.
func (s Status) Over() bool {
	return s == Completed || s == PermissionHandoff || s == NeedsCorrection || s == Superseded || s == Abandoned
}

// A Cause is why a turn ended as [PermissionHandoff] or [NeedsCorrection].
type Cause string

// The causes.
const (
	CauseDenied  Cause = "denied"  // a person refused something in the turn
	CauseBudget  Cause = "budget"  // the rounds ran out
	CauseUnmet   Cause = "unmet"   // a need was neither covered nor approved
	CauseInvalid Cause = "invalid" // no valid declaration followed an invalid one
)
