package openai

import "time"

const (
	// maxAttempts rides out a short outage; after it the turn fails, and can be resumed.
	maxAttempts = 5
	// firstBackoff doubles with each attempt.
	firstBackoff = 250 * time.Millisecond
	// maxRetryAfter caps a server's wish, since rate limits are mostly by the minute.
	maxRetryAfter = time.Minute
	// maxSilence is long because a model may think, or load, before its first word.
	maxSilence = 5 * time.Minute
	// maxEvent bounds one event, or a response that is not streamed, like a record.
	maxEvent = 16 << 20
	// maxStream stops a response without end. Each token costs some 300 bytes of it.
	maxStream = 128 << 20
	// maxCalls bounds the calls of one response, among which each piece is placed.
	maxCalls = 1024
	// maxErrorBody is how much of a refusal is read.
	maxErrorBody = 64 << 10
	// maxErrorText is how much of each end of a long error is shown.
	maxErrorText = 400
)
