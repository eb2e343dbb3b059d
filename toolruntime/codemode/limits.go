package codemode

import "time"

const (
	// maxTime frees the turn from a script that does not stop. It is the script's
	// own time: waiting for a tool or a person does not count.
	maxTime = 30 * time.Second
	// maxCalls bounds what one step can add to the log.
	maxCalls = 1000
	// maxRunning bounds the processes and results that a script makes the host
	// hold. Further calls wait their turn.
	maxRunning = 64
)
