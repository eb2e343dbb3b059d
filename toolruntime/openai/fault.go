package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A fault is a server's report of an error, in a refusal or in a stream.
type fault struct {
	status  int    // zero if a stream's error gave none
	message string // for a person
	body    string // all that the server said, with its codes
	delay   time.Duration
}

func (f *fault) Error() string { return f.message }

// Servers agree on no codes for these conditions, so they are known by their words.
var (
	contextFull = regexp.MustCompile(`(?i)context[ _]?(length|size|window|limit)|exceeds the context|model_length|` +
		`(prompt|input|request)( is)?[ _]too[ _](long|large)|(maximum( allowed)?|range of) (prompt|input|model) length|` +
		`(prompt|input)[ _]token.*exceed|exceed.*token limit|too many (input )?tokens|reduce the length|inputs\W.*must (be <=|have less)`)
	// A limit on tokens per minute is worded much like a full context. Waiting cures
	// it, unless this one request is over it.
	rateLimit = regexp.MustCompile(`(?i)rate[ _]?limit|throttl`)
	neverFits = regexp.MustCompile(`(?i)request too large`)
	badCall   = regexp.MustCompile(`tool_use_failed|model called a tool`)
	// askedDelay matches "retryDelay": "37s", and "try again in 1m2.5s" or "in 20 seconds".
	askedDelay = regexp.MustCompile(`(?i)(?:retry_?delay|retry[ _-]?after(?:_seconds)?|(?:try again|retry) (?:in|after))[\\":\s]*((?:[\d.]+(?:ms|h|m|s))+\b|[\d.]+)`)
)

func (f *fault) contextFull() bool {
	switch {
	case f.status == http.StatusRequestEntityTooLarge:
		return true
	case f.limited():
		return neverFits.MatchString(f.body)
	}
	return contextFull.MatchString(f.body)
}

// limited reports whether the fault is a rate limit. In a stream it may have no status.
func (f *fault) limited() bool {
	return f.status == http.StatusTooManyRequests || f.status == 0 && rateLimit.MatchString(f.body)
}

// badCall reports whether the server rejected a call that its own model made.
// Another sample may do better.
func (f *fault) badCall() bool { return badCall.MatchString(f.body) }

// mayPass reports whether the same request could succeed later.
func (f *fault) mayPass() bool {
	switch {
	case f.contextFull(), strings.Contains(f.body, "insufficient_quota"):
		return false
	case f.status == http.StatusRequestTimeout, f.status == http.StatusTooManyRequests, f.badCall():
		return true
	}
	return f.status == 0 || f.status >= 500
}

// refusal returns the error for a response that is not a success.
func refusal(resp *http.Response) error {
	if to, err := resp.Location(); resp.StatusCode/100 == 3 && err == nil {
		return fmt.Errorf("%s: the server redirects to %s; if you trust that address, make it the base URL", resp.Status, address(to))
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough
	f := parseFault(resp.Status, body)
	f.status, f.delay = resp.StatusCode, cmp.Or(parseDelay(resp.Header.Get("Retry-After")), f.delay)
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		f.message += "; check the API key"
	case http.StatusNotFound:
		f.message += "; check the model's name and the base URL, which often ends in /v1"
	}
	return f
}

// failure returns the error for a report that came after the status said success.
func failure(report []byte) error { return parseFault("the server failed", report) }

func parseFault(prefix string, body []byte) *fault {
	f := &fault{body: string(body)}
	causes := f.causes(bytes.TrimSpace(body), 0)
	f.message = strings.Join(append([]string{prefix}, slices.Compact(causes)...), ": ")
	if m := askedDelay.FindStringSubmatch(f.body); m != nil {
		f.delay = parseDelay(strings.TrimSuffix(m[1], "."))
	}
	return f
}

// causes returns the messages of a report, outermost first, and notes the first
// status that it gives. A report may be a string, an object or a list, and a
// gateway quotes its upstream's report inside its own.
func (f *fault) causes(report []byte, depth int) (causes []string) {
	var (
		text   string
		list   []json.RawMessage
		fields struct {
			Error, Message, Detail, Code json.RawMessage
			Metadata                     struct{ Raw json.RawMessage }
		}
	)
	switch {
	case !present(report):
		return nil
	case depth > maxFaultDepth:
	case json.Unmarshal(report, &text) == nil:
		return f.causes([]byte(text), depth+1)
	case json.Unmarshal(report, &list) == nil && len(list) > 0:
		return f.causes(list[0], depth+1)
	case json.Unmarshal(report, &fields) == nil:
		if code, err := strconv.Atoi(strings.Trim(string(fields.Code), `"`)); err == nil && code >= 400 && code < 600 {
			f.status = cmp.Or(f.status, code)
		}
		for _, inner := range []json.RawMessage{fields.Error, fields.Message, fields.Detail, fields.Metadata.Raw} {
			causes = append(causes, f.causes(inner, depth+1)...)
		}
	}
	if causes == nil {
		return []string{string(report)}
	}
	return causes
}

// parseDelay reads seconds, a duration or a date. It returns zero for anything else.
func parseDelay(text string) (d time.Duration) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		d = time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	} else if date, err := http.ParseTime(text); err == nil {
		d = time.Until(date)
	} else if duration, err := time.ParseDuration(text); err == nil {
		d = duration
	}
	return max(0, min(d, maxRetryAfter))
}

func present(value []byte) bool { return len(value) > 0 && string(value) != "null" }
