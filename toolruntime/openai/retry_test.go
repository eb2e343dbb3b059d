package openai

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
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
		"error field":       respond(200, events(`{"content":"half"}`)+`error: {"code":500,"message":"no slot"}`+"\n\ndata: [DONE]\n\n"),
		"error event":       respond(200, events(`{"content":"half"}`)+"event: error\ndata: {}\n\ndata: [DONE]\n\n"),
		"error in a choice": respond(200, `{"choices":[{"message":{"content":"half"},"error":{"code":502}}]}`),
		"an error object":   respond(200, events(`{"content":"half"}`)+`data: {"object":"error","message":"died"}`+"\n\ndata: [DONE]\n\n"),
		"an error type":     respond(200, events(`{"content":"half"}`)+`data: {"type":"error","message":"died"}`+"\n\ndata: [DONE]\n\n"),
		"a bare error":      respond(200, events(`{"content":"half"}`)+"{\n  \"error\": {}\n}\n\ndata: [DONE]\n\n"),
		"a bad call":        respond(400, `{"error":{"code":"tool_use_failed"}}`),
		"hung up":           func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) { serve(t, fault, hello).gives("[hello]", 2) })
	}
}

func TestLastingFaultsAreNot(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"400 Bad Request: too long":               respond(400, `{"error":{"message":"too long","code":"length"}}`),
		"wrong key [key]; check the API key":      respond(401, `{"error":"wrong key `+key+`"}`),
		"check the model's name":                  respond(404, ""),
		"/elsewhere; if you trust":                respond(307, "", "Location", "/elsewhere?"+key),
		"Provider returned error: the real cause": respond(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"the real cause\"}}"}}}`),
		"Request: in a list":                      respond(400, `[{"error":{"message":"in a list"}}]`),
		"Requests: pay first":                     respond(429, `{"error":{"message":"pay first","code":"insufficient_quota"}}`),
		"sent a web page":                         respond(200, "<html>"),
		"not a chat completion":                   respond(200, `{"models":[]}`),
		"the server failed: bad":                  respond(200, `data: {"error":{"message":"bad","code":400}}`),
		"ran out of tokens":                       respond(200, events(`{"reasoning":"hm"}`)+end("length")),
		"content filter":                          respond(200, end("content_filter")),
	} {
		serve(t, fault, hello).gives(want, 1)
	}
}

func TestWaitsGrowAndEnd(t *testing.T) {
	s := serve(t, respond(500, `{"message":"down"}`))
	s.gives("gave up after 5 attempts: 500 Internal Server Error: down", maxAttempts)
	for i, wait := range s.waits {
		if about := firstBackoff << i; wait < about*3/4 || wait > about*5/4 {
			t.Errorf("the waits are %v", s.waits)
		}
	}
}

func TestRetryAfterIsFollowedWithinReason(t *testing.T) {
	after := func(value string) http.HandlerFunc { return respond(429, "", "Retry-After", value) }
	s := serve(t, after("7"), after("0.75"), after("1e99"), after(time.Now().AddDate(1, 0, 0).Format(http.TimeFormat)), hello)
	s.gives("[hello]", 5)
	if fmt.Sprint(s.waits) != "[7s 750ms 1m0s 1m0s]" {
		t.Errorf("the waits are %v", s.waits)
	}
	for _, nonsense := range []string{"-1", "NaN", "soon", "Mon, 02 Jan 2006 15:04:05 GMT"} {
		if wait := parseDelay(nonsense); wait != 0 {
			t.Errorf("%s: the wait is %v", nonsense, wait)
		}
	}
}

func TestADelayInTheBodyIsFollowed(t *testing.T) {
	for body, want := range map[string]string{
		`[{"error":{"message":"quota","details":[{"retryDelay": "37s"}]}}]`: "[37s]",
		`{"error":{"message":"Please try again in 7.5s. Visit"}}`:           "[7.5s]",
		`{"error":{"message":"Please try again in 900ms."}}`:                "[900ms]",
		`{"error":{"message":"Please try again in 2m3s."}}`:                 "[1m0s]",
		`{"error":{"message":"Please retry after 12 seconds."}}`:            "[12s]",
	} {
		s := serve(t, respond(429, body), hello)
		s.gives("[hello]", 2)
		if fmt.Sprint(s.waits) != want {
			t.Errorf("%s: the waits are %v", body, s.waits)
		}
	}
}

func TestRetriesOutlastARateLimitsMinute(t *testing.T) {
	for _, limit := range []http.HandlerFunc{respond(429, "", "Retry-After", "0"), respond(200, `data: {"error":{"type":"rate_limit_error"}}`)} {
		s := serve(t, limit)
		_, err := s.model.Generate(t.Context(), greeting)
		var waited time.Duration
		for _, wait := range s.waits {
			waited += wait
		}
		if err == nil || waited < time.Minute || waited > 2*time.Minute {
			t.Errorf("got %v after the waits %v", err, s.waits)
		}
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestKeepAlivesCountAsLifeForAWhile(t *testing.T) {
	for queued, want := range map[time.Duration]string{10 * time.Minute: "[hello]} <nil>", time.Hour: "only keep-alives for 30m"} {
		synctest.Test(t, func(t *testing.T) {
			client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
				body, w := io.Pipe()
				go func() {
					for start := time.Now(); time.Since(start) < queued; {
						fmt.Fprint(w, ": keep-alive\n\n")
						if err := sleep(r.Context(), time.Minute); err != nil {
							w.CloseWithError(err)
							return
						}
					}
					fmt.Fprint(w, events(`{"content":"hello"}`)+end("stop"))
				}()
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			})}
			m, err := New(Config{BaseURL: "http://localhost", Model: "m", HTTPClient: client})
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(m.Generate(t.Context(), greeting)); !strings.Contains(got, want) {
				t.Errorf("after %v: got %s", queued, got)
			}
		})
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.model.silence = time.Millisecond
	if _, err := s.model.Generate(t.Context(), greeting); !strings.Contains(fmt.Sprint(err), "sent nothing for 1ms") || len(s.waits) != maxAttempts-1 {
		t.Errorf("got %v after the waits %v", err, s.waits)
	}
}

func TestCancellingEndsARequestOrAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	s.model.sleep = sleep
	if _, err := s.model.Generate(ctx, greeting); !errors.Is(err, context.Canceled) || len(s.seen()) != 1 {
		t.Errorf("got %v after %d requests", err, len(s.seen()))
	}
	if err := sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
