package requestlog

import (
	"time"

	"github.com/turnstate/turnstate/negotiation"
)

// A Record is one verified event of a session.
type Record struct {
	Session  SessionID
	Seq      Seq
	Time     time.Time
	Prev     Digest // of the record before
	Digest   Digest
	Activity Activity
	Key      Key
	Body     Body
}

// Checkpoint returns r's session, number and digest.
func (r Record) Checkpoint() Checkpoint {
	return Checkpoint{Session: r.Session, Seq: r.Seq, Digest: r.Digest}
}

// A Body says what happened. It is a pointer to one of this package's kinds,
// which later releases may add to. Treat it as read-only.
type Body interface {
	// wire names the kind and visits its stored fields.
	wire(*coder) kind
}

// Began is a turn's first record, and begins its first segment. It holds all
// that a restore needs of earlier turns.
type Began struct {
	Turn      TurnID
	Segment   SegmentID
	Key       TurnKey
	Workspace string
	TempDir   string // the session's private temporary folder
	Input     []byte
	Boundary  negotiation.Boundary
	Replay    Digest // of the history before Input
	Admission []byte // for the host's hook to accept before each segment
	Meta      []byte // the host's own
}

// Continued begins a later segment of a turn.
type Continued struct {
	Segment      SegmentID
	Source       SegmentID // the segment just before
	SourceDigest Digest    // of that segment's last record
	Replay       Digest    // of the history that it starts from
	Meta         []byte    // replaces the turn's, if set
}

// Steered adds user input to an unfinished turn.
type Steered struct{ Input []byte }

// Stepped is a model response that does not finish the turn. Its calls follow.
type Stepped struct{ Message []byte }

// Called announces a call. One with a Parent is hidden, and has no Ref or Args.
type Called struct {
	Call   CallID
	Parent CallID
	Tool   string
	Ref    string // the host's or provider's own id, which may repeat
	Args   []byte
}

// Started comes before a call runs, unless it only reads and spends no grant.
type Started struct {
	Call     CallID
	Effect   Effect
	Boundary *negotiation.Boundary // when it uses up a grant for one call
}

// Effect is what running a call can change.
type Effect uint8

// The effects. The zero Effect is the guarded one.
const (
	HasEffects Effect = iota // never run twice, and in doubt if cut off
	ReadOnly                 // safe to run again
	Delegates                // acts only through nested calls; never run twice
)

// Finished is a call's result. A hidden call's has no Data.
type Finished struct {
	Call   CallID
	Tool   string
	Hidden bool
	Code   negotiation.Code // empty for success
	Data   []byte
	Note   string // the engine's words, for a call that the runtime could not answer
}

// Resolved is the host's word on a call in doubt.
type Resolved struct {
	Call       CallID
	Resolution Resolution
	By, Why    string
}

// A Resolution is what became of a call that was cut off.
type Resolution string

// The resolutions.
const (
	Happened    Resolution = "happened"
	NotHappened Resolution = "not_happened"
	Unknown     Resolution = "unknown"
)

// Requested opens a request.
type Requested struct {
	Request  RequestID
	Call     CallID // the call that asks, if any
	Question negotiation.Question
}

// Answered is a client's explicit answer. No other kind approves or denies.
type Answered struct {
	Request RequestID
	Answer  negotiation.Answer
	// Boundary is the result of an approval. An approval without one was in
	// conflict, and grants nothing.
	Boundary *negotiation.Boundary
}

// Outcome returns the outcome that a records.
func (a *Answered) Outcome() negotiation.Outcome {
	o := negotiation.Outcome{Class: negotiation.Conflicted, Answer: a.Answer}
	if a.Answer.Decision == negotiation.Deny {
		o.Class = negotiation.Denied
	} else if a.Boundary != nil {
		o.Class = negotiation.Approved
	}
	return o
}

// Closed ends a request that nobody answered. It has no room for a decision.
type Closed struct {
	Request RequestID
	Closure negotiation.Closure
}

// Outcome returns the outcome that c records.
func (c *Closed) Outcome() negotiation.Outcome {
	return negotiation.Outcome{Class: negotiation.Closed, Closure: c.Closure}
}

// Changed is the host's change to the boundary.
type Changed struct {
	Boundary negotiation.Boundary
	By       string
}

// Replaced puts Data in the place of the history so far, as compaction does.
type Replaced struct{ Data []byte }

// Noted holds the digest of a transcript that the host keeps itself.
type Noted struct{ Transcript Digest }

// Ended is a segment's last record, or ends a turn between segments.
type Ended struct {
	Status      negotiation.Status
	Cause       negotiation.Cause
	Message     []byte                  // the model's last
	Needs       []negotiation.Expansion // what was withheld
	HiddenNeeds bool                    // a hidden call's need was withheld too
	By, Why     string
	Boundary    *negotiation.Boundary // when grants end with the turn
}

// Legacy is another host's request row. It is shown, and means nothing.
type Legacy struct {
	Request, Turn, Run                       string
	Status, Reason, Expansion, Justification string
	Created                                  time.Time
}

// Key returns the key of l's record in the session.
func (l *Legacy) Key(session SessionID) Key { return hashKey("legacy", session, l.Request) }

// Retired bars every further record of its session.
type Retired struct{ Why Retirement }

// A Retirement is why a session is barred.
type Retirement string

// The retirements.
const (
	Pruned   Retirement = "pruned"   // its records were removed
	Salvaged Retirement = "salvaged" // it may have lost records
)

// Skipped stands for a kind from a later release that this one may ignore.
type Skipped struct{}
