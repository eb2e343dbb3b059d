//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/turnstate/turnstate/internal/test/provider"
)

func TestTheServerIsRememberedAndItsKeyIsNot(t *testing.T) {
	asked := make(chan string, 8)
	server := httptest.NewServer(provider.Strict{}.Guard(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Model, Effort string }
		err := json.NewDecoder(r.Body).Decode(&body)
		asked <- fmt.Sprintf("%s %s %s [%s] %s %v", r.URL, body.Model, body.Effort, r.Header.Get("X-Team"), r.Header.Get("Authorization"), err)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[
			{"id":"c","type":"function","function":{"name":"list_dir","arguments":"{\"path\":\".\"}"}}]}}]}`))
	}))
	defer server.Close()
	log, work := filepath.Join(t.TempDir(), "log"), t.TempDir()
	for i, c := range []struct {
		args        []string
		ambient, to string
	}{
		{[]string{"run", "--workspace", work, "--model", "small", "--model-option", `effort="a,b"`, "--model-header", "X-Team: a,b", "go"}, "/ambient", "/ambient/chat/completions small a,b [a,b]"},
		{[]string{"resume"}, "/other", "/ambient/chat/completions small a,b []"},
		{[]string{"resume", "--base-url", server.URL + "/flag?api-version=1", "--model", "large"}, "/ambient", "/flag/chat/completions?api-version=1 large a,b []"},
		{[]string{"resume"}, "/ambient", "/flag/chat/completions?api-version=1 large a,b []"},
	} {
		key := fmt.Sprint("sk-never-stored-", i)
		cmd := exec.CommandContext(t.Context(), "turnstate", append(c.args, "--log", log, "--max-steps", "1")...)
		cmd.Env = append(os.Environ(), "OPENAI_BASE_URL="+server.URL+c.ambient, "OPENAI_API_KEY="+key,
			"XDG_STATE_HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
		if out, err := cmd.CombinedOutput(); codeOf(err) != "8" || len(asked) != 1 {
			t.Fatalf("case %d: %v after %d requests\n%s", i, err, len(asked), out)
		}
		if got, want := <-asked, c.to+" Bearer "+key+" <nil>"; got != want {
			t.Errorf("case %d: got %s, want %s", i, got, want)
		}
		if stored, err := os.ReadFile(log); err != nil || bytes.Contains(stored, []byte(key)) {
			t.Errorf("case %d: the log holds the key, or cannot be read: %v", i, err)
		}
	}
}
