package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// A transient failure is worth another attempt.
type transient struct {
	cause      error
	retryAfter string // the header, if there was one
}

func (t *transient) Error() string { return t.cause.Error() }

func retry(ctx context.Context, sleep func(context.Context, time.Duration) error, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		t, again := errors.AsType[*transient](err)
		if !again {
			return err
		}
		if n == maxAttempts {
			return fmt.Errorf("gave up after %d attempts: %w", n, err)
		}
		if err := sleep(ctx, delay(n, t.retryAfter)); err != nil {
			return err
		}
	}
}

// delay returns the wait after the nth attempt.
func delay(n int, retryAfter string) time.Duration {
	if seconds, err := strconv.ParseFloat(retryAfter, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(retryAfter); err == nil && time.Until(date) > 0 {
		return min(time.Until(date), maxRetryAfter)
	}
	backoff := firstBackoff << (n - 1)
	return backoff + rand.N(backoff/4) // so that hosts do not return all at once
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
}

// refusal returns the error for a response that is not a success.
func refusal(resp *http.Response) error {
	text := resp.Status
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough
	if said := parseFault(body).message; said != "" {
		text += ": " + said
	}
	switch to, err := resp.Location(); {
	case passing(resp.StatusCode):
		return &transient{errors.New(text), resp.Header.Get("Retry-After")}
	case resp.StatusCode/100 == 3 && err == nil:
		return fmt.Errorf("%s: the server redirects to %s; if you trust that address, make it the base URL", resp.Status, address(to))
	case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusForbidden:
		text += "; check the API key"
	case resp.StatusCode == http.StatusNotFound:
		text += "; check the model's name and the base URL, which often ends in /v1"
	}
	return errors.New(text)
}

// A fault is a server's account of an error.
type fault struct {
	message string
	status  int // if it gave one
}

// parseFault reads the shapes that servers use, and takes any other as it is.
func parseFault(body []byte) fault {
	var text string
	if json.Unmarshal(body, &text) == nil {
		return fault{message: text}
	}
	var f struct {
		Error, Code json.RawMessage
		Message     string
	}
	switch err := json.Unmarshal(body, &f); {
	case err == nil && f.Message != "":
		status, _ := strconv.Atoi(string(f.Code)) // often a word
		return fault{f.Message, status}
	case err == nil && present(f.Error):
		return parseFault(f.Error)
	}
	return fault{message: string(body)}
}

// err is for a fault that came after the status said success.
func (f fault) err() error {
	err := errors.New("the server failed: " + f.message)
	if f.status/100 == 4 && !passing(f.status) {
		return err
	}
	return &transient{cause: err}
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }
