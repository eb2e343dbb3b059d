package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/provider"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

func TestABadConfigSaysWhatIsWrong(t *testing.T) {
	for want, c := range map[string]Config{
		"is missing":          {Model: "m"},
		"is not a URL":        {BaseURL: "http://%" + key, Model: "m"},
		"does not start with": {BaseURL: "localhost:11434", Model: "m"},
		"names no host":       {BaseURL: "http:///v1", Model: "m"},
		"holds a user":        {BaseURL: "http://me:" + key + "@localhost", Model: "m"},
		"has no name":         {BaseURL: "http://localhost"},
		"not a JSON object":   {BaseURL: "http://localhost", Model: "m", Options: "[]"},
		"cannot be set":       {BaseURL: "http://localhost", Model: "m", Options: `{"messages":[]}`},
		"header's name":       {BaseURL: "http://localhost", Model: "m", Header: &http.Header{"a " + key: {"b"}}},
		"header A holds":      {BaseURL: "http://localhost", Model: "m", Header: &http.Header{"A": {key + "\n"}}},
		"line break":          {BaseURL: "http://localhost", Model: "m", APIKey: key + "\nx"},
	} {
		if _, err := New(c); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if u, err := endpointOf(" http://localhost/v1/chat/completions/?v=1"); fmt.Sprint(u) != "http://localhost/v1/chat/completions?v=1" {
		t.Errorf("got %v, %v", u, err)
	}
}

func TestAProvidersOwnBytesGoBackToItAlone(t *testing.T) {
	s := serve(t, respond(200, events(`{"reasoning_content":"h"}`, `{"reasoning_content":"m"}`,
		piece(`"id":"1","extra_content":{"sig":"x"},`, "f", "{}"))+end("tool_calls")))
	reply, err := s.model.Generate(t.Context(), greeting)
	if err != nil {
		t.Fatal(err)
	}
	const call = `[{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":"{}"}`
	for model, want := range map[string]string{"m": call + `,"extra_content":{"sig":"x"}}],"reasoning_content":"hm"}]`, "other": call + "}]}]"} {
		got, err := encoder{model: model}.request(toolruntime.Prompt{Messages: []toolruntime.Message{reply}})
		if !strings.HasPrefix(string(got), `{"messages":`+want) {
			t.Errorf("got %s (%v), want the messages %s", got, err, want)
		}
	}
}

func TestOptionsHeadersAndTheQueryAreSentAndNoSecretComesBack(t *testing.T) {
	echo := httptest.NewServer(provider.Strict{}.Guard(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, fmt.Sprintf("%s %s %s %s", r.URL.RawQuery, r.Header["Api-Key"], r.Header["Authorization"], body), http.StatusBadRequest)
	}))
	defer echo.Close()
	m, err := New(Config{
		BaseURL: echo.URL + "?api-version=2024-10-21&key=query-secret", Model: "m", APIKey: "unused", HTTPClient: echo.Client(),
		Options: `{"seed":12345678901234567890,"stream":false,"parallel_tool_calls":false}`,
		Header:  &http.Header{"api-key": {"header-secret"}, "authorization": {"Basic other-secret"}},
	})
	if err == nil {
		_, err = m.Generate(t.Context(), greeting)
	}
	const want = `api-version=2024-10-21&key=[key] [[key]] [Basic [key]] ` +
		`{"messages":[{"role":"user","content":"hi"}],"model":"m","seed":12345678901234567890,"stream":false}`
	if !strings.HasSuffix(fmt.Sprint(err), want) {
		t.Errorf("got %v", err)
	}
}

func TestACutOffAnswerLeavesTheTurnUnfinished(t *testing.T) {
	for reason, want := range map[string]string{
		"length": "length limit", "content_filter": "content filter", "insufficient_system_resource": "insufficient_system_resource", "aborted": "aborted",
	} {
		r, err := serve(t, respond(200, events(`{"content":"First,"}`)+end(reason))).run()
		if r.Status != negotiation.Failed || r.Status.Over() || r.Text != "" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %+v, %v", reason, r, err)
		}
	}
}

func TestACallThatIsCutIsForgivenOnlyOnceInARow(t *testing.T) {
	cut := respond(200, events(piece(`"id":"1",`, "write_file", `{"path":"f","content":"ha`))+end("length"))
	afterACall := respond(200, events(piece(`"id":"1",`, "list_dir", `{"path":"."}`))+end("length"))
	for requests, s := range map[int]*server{2: serve(t, cut), 1: serve(t, afterACall)} {
		if r, err := s.run(); r.Status != negotiation.Failed || !strings.Contains(fmt.Sprint(err), "length limit") || len(s.seen()) != requests {
			t.Errorf("got %+v, %v after %d requests, want a failure after %d", r, err, len(s.seen()), requests)
		}
	}
	if _, err := serve(t, cut).model.Generate(t.Context(), toolruntime.Prompt{Messages: greeting.Messages, Final: true}); err == nil {
		t.Error("a last step that was cut passed for a whole one")
	}
}

func TestAHostHeaderIsSent(t *testing.T) {
	var host string
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { host = r.Host; hello(w, r) })
	s.model.header.Set("Host", "models.test")
	s.gives("[hello]", 1)
	if host != "models.test" {
		t.Errorf("the host was %q", host)
	}
}

// run takes a real runtime through one turn.
func (s *server) run() (toolruntime.Result, error) {
	eng, err := engine.Open(s.Context(), filepath.Join(s.TempDir(), "log"), engine.Config{})
	if err != nil {
		s.Fatal(err)
	}
	defer eng.Close()
	s.mu.Lock()
	s.engine = eng
	s.mu.Unlock()
	segment, err := eng.Begin(s.Context(), engine.Turn{Session: "s", Workspace: s.workspace, Input: "work"})
	if err != nil {
		s.Fatal(err)
	}
	rt, err := toolruntime.New(segment, toolruntime.Config{Tools: tools.Files(), Warn: func(m string) { s.warnings = append(s.warnings, m) }})
	if err != nil {
		s.Fatal(err)
	}
	return rt.Run(s.Context(), s.model)
}

func TestASloppyServerIsSentAWellFormedHistory(t *testing.T) {
	twice := respond(200, events(piece(`"index":0,"id":"1",`, "list_dir", `{"path":"."}`), piece(`"index":1,"id":"1",`, "list_dir", `{"path":"."}`))+end("stop"))
	s := serve(t, twice, respond(200, end("stop")), twice, respond(200, events(piece("", "write_file", `{"path":"f","content":"ha`))+end("length")), hello)
	if r, err := s.run(); err != nil || r.Status != negotiation.Completed || r.Text != "hello" || r.FailedCalls != 1 {
		t.Fatalf("got %+v, %v", r, err)
	}
	body, authorized := strings.CutPrefix(s.seen()[4], "/v1/chat/completions Bearer "+key+" ")
	var last provider.Request
	if err := json.Unmarshal([]byte(body), &last); err != nil || !authorized || len(last.Tools) != 5 {
		t.Fatalf("the request is %s (%v)", s.seen()[4], err)
	}
	var roles, calls, results []string
	unique := map[string]bool{"": true}
	for _, m := range last.Messages {
		roles = append(roles, m.Role)
		for _, c := range m.Calls {
			if calls = append(calls, c.ID); unique[c.ID] || !json.Valid([]byte(c.Function.Arguments)) {
				t.Errorf("a server would refuse %+v", c)
			}
			unique[c.ID] = true
		}
		if m.Role == "tool" {
			results = append(results, m.CallID)
		}
	}
	if fmt.Sprint(roles) != "[system user assistant tool tool assistant tool tool assistant tool]" || fmt.Sprint(calls) != fmt.Sprint(results) {
		t.Errorf("the roles are %v, the calls %v and the results %v", roles, calls, results)
	}
	if got := *last.Messages[len(roles)-1].Content; !strings.Contains(got, "cut off") {
		t.Errorf("the call that was cut gave %s", got)
	}
}

func TestOnlyEmptyRepliesFailTheSegment(t *testing.T) {
	if r, err := serve(t, respond(200, end("stop"))).run(); r.Status != negotiation.Failed || !strings.Contains(fmt.Sprint(err), "empty replies") {
		t.Errorf("got %+v, %v", r, err)
	}
}
