package requestlog

import (
	"fmt"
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
	Turn      TurnID               `json:"turn,omitzero"`
	Segment   SegmentID            `json:"segment,omitzero"`
	Key       TurnKey              `json:"key,omitzero"`
	Workspace string               `json:"workspace,omitzero"`
	TempDir   string               `json:"temp_dir,omitzero"` // the session's private temporary folder
	Input     []byte               `json:"input,omitzero"`
	Boundary  negotiation.Boundary `json:"boundary,omitzero"`
	Replay    Digest               `json:"replay,omitzero"`    // of the history before Input
	Admission []byte               `json:"admission,omitzero"` // for the host's hook to accept before each segment
	Meta      []byte               `json:"meta,omitzero"`      // the host's own
}

// Continued begins a later segment of a turn.
type Continued struct {
	Segment      SegmentID `json:"segment,omitzero"`
	Source       SegmentID `json:"source,omitzero"`        // the segment just before
	SourceDigest Digest    `json:"source_digest,omitzero"` // of that segment's last record
	Replay       Digest    `json:"replay,omitzero"`        // of the history that it starts from
	Meta         []byte    `json:"meta,omitzero"`          // replaces the turn's, if set
}

// Steered adds user input to an unfinished turn.
type Steered struct {
	Input []byte `json:"input,omitzero"`
}

// Stepped is a model response that does not finish the turn. Its calls follow.
type Stepped struct {
	Message []byte `json:"message,omitzero"`
}

// Called announces a call. One with a Parent is hidden, and has no Ref or Args.
type Called struct {
	Call   CallID `json:"call,omitzero"`
	Parent CallID `json:"parent,omitzero"`
	Tool   string `json:"tool,omitzero"`
	Ref    string `json:"ref,omitzero"` // the host's or provider's own id, which may repeat
	Args   []byte `json:"args,omitzero"`
}

// Started comes before a call runs, unless it only reads and spends no grant.
type Started struct {
	Call     CallID                `json:"call,omitzero"`
	Effect   Effect                `json:"effect,omitzero"`
	Boundary *negotiation.Boundary `json:"boundary,omitzero"` // when it uses up a grant for one call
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
	Call   CallID           `json:"call,omitzero"`
	Tool   string           `json:"tool,omitzero"`
	Hidden bool             `json:"hidden,omitzero"`
	Code   negotiation.Code `json:"code,omitzero"` // empty for success
	Data   []byte           `json:"data,omitzero"`
	Note   string           `json:"note,omitzero"` // the engine's words, for a call that the runtime could not answer
}

// Resolved is the host's word on a call in doubt.
type Resolved struct {
	Call       CallID     `json:"call,omitzero"`
	Resolution Resolution `json:"resolution,omitzero"`
	By         string     `json:"by,omitzero"`
	Why        string     `json:"why,omitzero"`
}

// A Resolution is what became of a call that was cut off.
type Resolution string

// The resolutions.
const (
	Happened    Resolution = "happened"
	NotHappened Resolution = "not_happened"
	Unknown     Resolution = "unknown"
)

// Validate reports why r is not a resolution.
func (r Resolution) Validate() error {
	if r != Happened && r != NotHappened && r != Unknown {
		return fmt.Errorf("the resolution %q is not happened, not_happened or unknown", r)
	}
	return nil
}

// Requested opens a request.
type Requested struct {
	Request  RequestID            `json:"request,omitzero"`
	Call     CallID               `json:"call,omitzero"` // the call that asks, if any
	Question negotiation.Question `json:"question,omitzero"`
}

// Answered is a client's explicit answer. No other kind approves or denies.
type Answered struct {
	Request RequestID          `json:"request,omitzero"`
	Answer  negotiation.Answer `json:"answer,omitzero"`
	// Boundary is the result of an approval. An approval without one was in
	// conflict, and grants nothing.
	Boundary *negotiation.Boundary `json:"boundary,omitzero"`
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
	Request RequestID           `json:"request,omitzero"`
	Closure negotiation.Closure `json:"closure,omitzero"`
}

// Outcome returns the outcome that c records.
func (c *Closed) Outcome() negotiation.Outcome {
	return negotiation.Outcome{Class: negotiation.Closed, Closure: c.Closure}
}

// Changed is the host's change to the boundary.
type Changed struct {
	Boundary negotiation.Boundary `json:"boundary,omitzero"`
	By       string               `json:"by,omitzero"`
}

// Replaced puts Data in the place of the history so far, as compaction does.
type Replaced struct {
	Data []byte `json:"data,omitzero"`
}

// Noted holds the digest of a transcript that the host keeps itself.
type Noted struct {
	Transcript Digest `json:"transcript,omitzero"`
}

// Ended is a segment's last record, or ends a turn between segments.
type Ended struct {
	Status      negotiation.Status      `json:"status,omitzero"`
	Cause       negotiation.Cause       `json:"cause,omitzero"`
	Message     []byte                  `json:"message,omitzero"`      // the model's last
	Needs       []negotiation.Expansion `json:"needs,omitzero"`        // what was withheld
	HiddenNeeds bool                    `json:"hidden_needs,omitzero"` // a hidden call's need was withheld too
	By          string                  `json:"by,omitzero"`
	Why         string                  `json:"why,omitzero"`
	Boundary    *negotiation.Boundary   `json:"boundary,omitzero"` // when grants end with the turn
}

// Legacy is another host's request row. It is shown, and means nothing.
type Legacy struct {
	Request       string    `json:"request,omitzero"`
	Turn          string    `json:"turn,omitzero"`
	Run           string    `json:"run,omitzero"`
	Status        string    `json:"status,omitzero"`
	Reason        string    `json:"reason,omitzero"`
	Expansion     string    `json:"expansion,omitzero"`
	Justification string    `json:"justification,omitzero"`
	Created       time.Time `json:"created,omitzero"`
}

// Key returns the key of l's record in the session.
func (l *Legacy) Key(session SessionID) Key { return hashKey("legacy", session, l.Request) }

// Retired bars every further record of its session.
type Retired struct {
	Why Retirement `json:"why,omitzero"`
}

// A Retirement is why a session is barred.
type Retirement string

// The retirements.
const (
	Pruned   Retirement = "pruned"   // its records were removed
	Salvaged Retirement = "salvaged" // it may have lost records
)

// Skipped stands for a kind from a later release that this one may ignore.
type Skipped struct{}
