package openai

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/toolruntime"
)

func TestPassingFaultsAreRetried(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"408": respond(408, ""), "429": respond(429, ""), "503": respond(503, "<html>"),
		"no body":           respond(200, ""),
		"cut":               respond(200, events(`{"content":"half"}`)),
		"short":             respond(200, events(`{"content":"half"}`), "Content-Length", "999"),
		"garbled":           respond(200, "data: {]\n\n"),
		"error in a stream": respond(200, events(`{"content":"half"}`)+`data: {"error":{"message":"overloaded"}}`+"\n\n"),
		"gave up":           respond(200, end("error")),
		"hung up":           func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) { serve(t, fault, hello).gives("[hello]", 2) })
	}
}

func TestLastingFaultsAreNot(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"400 Bad Request: too long":          respond(400, `{"error":{"message":"too long","code":"length"}}`),
		"wrong key [key]; check the API key": respond(401, `{"error":"wrong key `+key+`"}`),
		"check the model's name":             respond(404, ""),
		"/elsewhere; if you trust":           respond(307, "", "Location", "/elsewhere?"+key),
		"sent a web page":                    respond(200, "<html>"),
		"not a chat completion":              respond(200, `{"models":[]}`),
		"the server failed: bad":             respond(200, `data: {"error":{"message":"bad","code":400}}`),
		"ran out of tokens":                  respond(200, events(`{"reasoning":"hm"}`)+end("length")),
		"content filter":                     respond(200, end("content_filter")),
	} {
		serve(t, fault, hello).gives(want, 1)
	}
}

func TestWaitsGrowAndEnd(t *testing.T) {
	s := serve(t, respond(500, `{"message":"down"}`))
	s.gives("gave up after 5 attempts: 500 Internal Server Error: down", maxAttempts)
	for i, wait := range s.waits {
		if least := firstBackoff << i; wait < least || wait >= 2*least {
			t.Errorf("the waits are %v", s.waits)
		}
	}
}

func TestRetryAfterIsFollowedWithinReason(t *testing.T) {
	after := func(value string) http.HandlerFunc { return respond(429, "", "Retry-After", value) }
	s := serve(t, after("7"), after("0.5"), after("1e99"), after(time.Now().AddDate(1, 0, 0).Format(http.TimeFormat)), hello)
	if s.gives("[hello]", 5); fmt.Sprint(s.waits) != "[7s 500ms 1m0s 1m0s]" {
		t.Errorf("the waits are %v", s.waits)
	}
	for _, nonsense := range []string{"-1", "NaN", "soon", "Mon, 02 Jan 2006 15:04:05 GMT"} {
		if wait := delay(1, nonsense); wait < firstBackoff || wait > 2*firstBackoff {
			t.Errorf("%s: the wait is %v", nonsense, wait)
		}
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.model.silence = time.Millisecond
	if _, err := s.model.Generate(t.Context(), toolruntime.Prompt{}); !strings.Contains(fmt.Sprint(err), "sent nothing for 1ms") || len(s.waits) != maxAttempts-1 {
		t.Errorf("got %v after the waits %v", err, s.waits)
	}
}

func TestCancellingEndsARequestOrAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	s.model.sleep = sleep
	if _, err := s.model.Generate(ctx, toolruntime.Prompt{}); !errors.Is(err, context.Canceled) || len(s.seen()) != 1 {
		t.Errorf("got %v after %d requests", err, len(s.seen()))
	}
	if err := sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
