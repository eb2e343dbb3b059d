package negotiation

// A Code classifies a call that did not succeed. The zero Code is success.
type Code string

// The codes. Later releases may add more.
const (
	CodeBoundaryRequired   Code = "boundary_required"   // the need is askable, and was not asked for
	CodeInvalidDeclaration Code = "invalid_declaration" // the request or need is malformed
	CodeConflict           Code = "conflict"            // the need lies inside a deny entry
	CodeDenied             Code = "denied"              // the client said no to this request
	CodeClosed             Code = "closed"              // nobody answered
	CodeNegotiationClosed  Code = "negotiation_closed"  // the turn already holds a denial
	CodeOutcomeUnknown     Code = "outcome_unknown"     // cut off; it may have taken effect
	CodeNotHappened        Code = "not_happened"        // cut off, and known to have had no effect
	CodeInterrupted        Code = "interrupted"         // cut off between its nested calls
	CodeNotRun             Code = "not_run"             // it never started
	CodeUnknownTool        Code = "unknown_tool"        // no tool has that name
	CodeInvalidArguments   Code = "invalid_arguments"   // the arguments do not fit the tool
	CodeFailed             Code = "failed"              // the tool ran and failed
)
