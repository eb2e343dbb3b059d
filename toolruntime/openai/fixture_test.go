package openai

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/provider"
	"github.com/turnstate/turnstate/toolruntime"
)

const key = "sk-canary"

var greeting = toolruntime.Prompt{Messages: []toolruntime.Message{user("hi")}}

// A server is strict. To the requests that it accepts it gives its responses in
// order, and the last one from then on. Its model notes its waits instead of waiting.
type server struct {
	*testing.T
	model  *model
	waits  []time.Duration
	strict provider.Strict

	engine    *engine.Engine
	workspace string
	warnings  []string

	mu       sync.Mutex
	requests []string // the route, the authorization and the body
	accepted int
}

func serve(t *testing.T, responses ...http.HandlerFunc) *server {
	s := &server{T: t, workspace: t.TempDir()}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, fmt.Sprintf("%s %s %s", r.URL, r.Header.Get("Authorization"), body))
		s.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.strict.Guard(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			s.accepted++
			respond := responses[min(s.accepted, len(responses))-1]
			s.mu.Unlock()
			respond(w, r)
		})(w, r)
	}))
	t.Cleanup(listener.Close)
	m, err := New(Config{BaseURL: listener.URL + "/v1/", APIKey: key + "\n", Model: "m", HTTPClient: listener.Client()})
	if err != nil {
		t.Fatal(err)
	}
	s.model = m.(*model)
	s.model.sleep = func(ctx context.Context, d time.Duration) error {
		s.waits = append(s.waits, d)
		return ctx.Err()
	}
	return s
}

func (s *server) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// gives checks a reply's parts or its error, and how many requests it took.
func (s *server) gives(want string, requests int) {
	s.Helper()
	reply, err := s.model.Generate(s.Context(), greeting)
	got := fmt.Sprintf("%s", reply.Parts)
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) || strings.Contains(got, key) || len(s.seen()) != requests {
		s.Errorf("got %s after %d requests, want %s after %d", got, len(s.seen()), want, requests)
	}
}

func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// events is the start of a stream, with these deltas.
func events(deltas ...string) (text string) {
	for _, d := range deltas {
		text += `data: {"choices":[{"delta":` + d + "}]}\n\n"
	}
	return text
}

func end(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\ndata: [DONE]\n\n"
}

// piece is a delta with a piece of a call, whose other fields come first.
func piece(fields, name, args string) string {
	return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, fields, name, args)
}

var hello = respond(200, events(`{"content":"hello"}`)+end("stop"))
