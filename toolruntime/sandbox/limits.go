package sandbox

import "time"

const (
	// trialTimeout ends a trial that hangs; a sound one takes milliseconds.
	trialTimeout = 30 * time.Second
)
