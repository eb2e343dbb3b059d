package openai

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A transient error is worth another attempt.
type transient struct{ error }

// retry sends a request until it succeeds, fails for good, or has been tried
// maxAttempts times. A rate limit is also tried until rateLimitWait has passed.
func (m *model) retry(ctx context.Context, body []byte) (*reply, error) {
	// The random part keeps many hosts from returning all at once.
	waits := backoff.ExponentialBackOff{InitialInterval: firstBackoff, MaxInterval: maxBackoff, Multiplier: 2, RandomizationFactor: 0.2}
	var waited time.Duration
	for attempts := 1; ; attempts++ {
		r, err := m.attempt(ctx, body)
		_, again := errors.AsType[*transient](err)
		wait, limited := waits.NextBackOff(), false
		if f, ok := errors.AsType[*fault](err); ok {
			again, limited = f.mayPass(), f.limited()
			wait = max(wait, f.delay)
		}
		if !again {
			return r, err
		}
		if attempts >= maxAttempts && (!limited || waited >= rateLimitWait) {
			return nil, fmt.Errorf("gave up after %d attempts: %w", attempts, err)
		}
		if err := m.sleep(ctx, wait); err != nil {
			return nil, err
		}
		waited += wait
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
