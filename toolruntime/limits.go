package toolruntime

import "time"

const (
	// maxArgs bounds a call's arguments, as the engine does.
	maxArgs = 4 << 20
	// maxNesting bounds their depth, and so the stack of whatever reads them.
	maxNesting = 64
	// maxName bounds a tool's name or a call's id as a model gave it.
	maxName = 256
	// maxResult bounds a result shown to the model, whose context is small.
	maxResult = 256 << 10
	// maxVariable is the longest NAME=value that Linux passes to a program. A
	// longer one would keep every process from starting.
	maxVariable = 128<<10 - 1
	// minSecretLine is the shortest line of a secret that is masked by itself, so
	// that a lone brace is not.
	minSecretLine = 8
	// minSecretShape is the shortest secret that is masked in a number or a
	// field's name, so that the secret "1" leaves exit codes alone.
	minSecretShape = 4
	// maxCallDepth stops tools that call each other without end.
	maxCallDepth = 8
	// defaultSteps pauses a segment whose model does not stop.
	defaultSteps = 200
	// maxEmpty is how many empty replies in a row make the model count as failed.
	maxEmpty = 3
	// maxShortenings bounds how often one step halves the history's tool results.
	maxShortenings = 10
	// minShortened is how much of a result's text is always kept.
	minShortened = 200
	// longWriting is the size above which a text or a call's arguments may be
	// shortened. Unlike a result it cannot be fetched again, so that happens only if
	// it saves writingWorthCutting times what shortening results would.
	longWriting, writingWorthCutting = 4 << 10, 8
	// pauseGrace is how long a pause waits for a reply that is on its way.
	// Dropping one loses nothing but its cost.
	pauseGrace = 3 * time.Second
)
