package openai

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

func TestAFullContextIsKnownByItsWords(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		full   bool
	}{
		{400, `{"error":{"message":"no","code":"context_length_exceeded"}}`, true},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long: 9 tokens > 8 maximum"}}}`, true},
		{400, `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`, true},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, true},
		{200, `error: {"code":500,"message":"Context size has been exceeded."}`, true},
		{400, `{"error":{"message":"prompt token count of 9 exceeds the limit of 8"}}`, true},
		{400, `{"error":{"message":"Range of input length should be [1, 8]"}}`, true},
		{422, "{\"error\":\"`inputs` tokens + `max_new_tokens` must be <= 8\"}", true},
		{200, end("model_context_window_exceeded"), true},
		{200, end("model_length"), true},
		{413, ``, true},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 8, Requested 9.","code":"rate_limit_exceeded"}}`, true},
		{200, `data: {"error":{"type":"throttlingException","message":"Too many tokens, please wait."}}`, false},
		{429, `{"message":"Too many tokens, please wait before trying again."}`, false},
		{400, `{"error":{"message":"'tools': array too long"}}`, false},
	} {
		s := serve(t, respond(c.status, c.body))
		if _, err := s.model.Generate(t.Context(), greeting); errors.Is(err, toolruntime.ErrContextFull) != c.full || c.full && len(s.seen()) > 1 {
			t.Errorf("%s: got %v after %d requests", c.body, err, len(s.seen()))
		}
	}
}

func TestALargeFileDoesNotEndTheSession(t *testing.T) {
	s := serve(t, respond(200, events(piece(`"id":"1",`, "read_file", `{"path":"big"}`))+end("tool_calls")), hello)
	s.strict.Context = 16 << 10
	if err := os.WriteFile(filepath.Join(s.workspace, "big"), []byte(strings.Repeat("a \"line\"\n", 30_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := s.run()
	if err != nil || r.Status != negotiation.Completed || len(s.warnings) == 0 || !strings.Contains(s.warnings[0], "context is full") {
		t.Fatalf("got %+v, %v, with the warnings %q", r, err, s.warnings)
	}
	if last := s.seen()[len(s.seen())-1]; !strings.Contains(last, "was shortened") || strings.Count(last, "line") < 300 {
		t.Errorf("the last request was %s", last)
	}
}

func TestInputThatComesMeanwhileSurvivesShortening(t *testing.T) {
	var s *server
	steerAndRefuse := func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.engine.Steer(r.Context(), "s", "and be brief"); err != nil {
			t.Error(err)
		}
		respond(http.StatusRequestEntityTooLarge, "")(w, r)
	}
	s = serve(t, respond(200, events(piece(`"id":"1",`, "read_file", `{"path":"big"}`))+end("tool_calls")), steerAndRefuse, hello)
	if err := os.WriteFile(filepath.Join(s.workspace, "big"), []byte(strings.Repeat("line\n", 1000)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.run(); err != nil || !strings.Contains(s.seen()[2], "was shortened") || !strings.Contains(s.seen()[2], "and be brief") {
		t.Errorf("got %v after the requests %s", err, s.seen())
	}
}

func TestAContextThatNothingFitsSaysWhatToDo(t *testing.T) {
	s := serve(t, hello)
	s.strict.Context = 10
	if r, err := s.run(); r.Status != negotiation.Failed || !errors.Is(err, toolruntime.ErrContextFull) || !strings.Contains(err.Error(), "new session") {
		t.Errorf("got %+v, %v", r, err)
	}
}
