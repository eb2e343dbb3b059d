package openai

import "time"

const (
	// maxAttempts rides out a short outage; after it the turn fails, and can be resumed.
	maxAttempts = 5
	// rateLimitWait is the least that is waited in all for a rate limit, since
	// most are counted by the minute.
	rateLimitWait = 90 * time.Second
	// firstBackoff doubles with each attempt, up to maxBackoff.
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 20 * time.Second
	// maxRetryAfter caps a delay that a server asks for, which may be hours.
	maxRetryAfter = time.Minute
	// maxSilence is long because a model may think, or load, before its first word.
	maxSilence = 5 * time.Minute
	// maxKeepAlive bounds a run of keep-alives. A busy server may queue a request
	// for ten minutes.
	maxKeepAlive = 30 * time.Minute

	// maxEvent bounds one event, or a response that is not streamed, like a record.
	maxEvent = 16 << 20
	// maxStream stops a response without end. Each token costs some 300 bytes of it.
	maxStream = 128 << 20
	// maxCalls bounds the calls of one response, among which each piece is placed.
	maxCalls = 1024
	// maxErrorBody is how much of a refusal is read.
	maxErrorBody = 64 << 10
	// maxFaultDepth bounds how far reports of an error are followed into each other.
	maxFaultDepth = 12
	// maxErrorText is how much of each end of a long error is shown.
	maxErrorText = 400
	// minSecret is the shortest value of a header or the query that is hidden in an
	// error. Hiding "1" or "true" would garble it.
	minSecret = 8

	// maxName is the longest name of a tool that servers accept.
	maxName = 64
	// maxArgDepth is the deepest nesting of a call's arguments that is sent back.
	// Servers parse them, and common parsers stop at 100 or 128 levels.
	maxArgDepth = 64
	// shortID is the one length of a call's id that every server accepts.
	shortID = 9
)
