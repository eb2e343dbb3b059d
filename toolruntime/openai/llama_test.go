//go:build llama

package openai

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/negotiation"
)

// startLlama serves [tinyModel] with the llama-server on the PATH, and returns a
// client that reaches it.
func startLlama(t *testing.T) *http.Client {
	dir := t.TempDir()
	file, socket := filepath.Join(dir, "tiny.gguf"), filepath.Join(dir, "llama.sock")
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "llama-server", "--model", file, "--host", socket, "--jinja", "--ctx-size", "16384", "--parallel", "1", "--threads", "1")
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := errors.Join(os.WriteFile(file, tinyModel(), 0o600), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test's context kills it
		if t.Failed() {
			t.Log(output.String())
		}
	})
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if resp, err := client.Get("http://localhost/health"); err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
			return client
		}
	}
	t.Fatal("the server did not start")
	return nil
}

func TestLlama(t *testing.T) {
	client := startLlama(t)
	turn := func(options, notes string) (*server, string) {
		m, err := New(Config{BaseURL: "http://localhost/v1", Model: "tiny", HTTPClient: client, Options: options})
		s := &server{T: t, workspace: t.TempDir()}
		if err := errors.Join(err, os.WriteFile(filepath.Join(s.workspace, "notes"), []byte(notes), 0o600)); err != nil {
			t.Fatal(err)
		}
		s.model = m.(*model)
		r, err := s.run()
		if err != nil || r.Status != negotiation.Completed || r.FailedCalls > 0 {
			return s, fmt.Sprintf("%s: %v", r.Status, err)
		}
		return s, r.Text
	}
	if s, got := turn(`{"temperature":0}`, "short"); got != "Done." || len(s.warnings) > 0 {
		t.Errorf("a turn with one call gave %q, %q", got, s.warnings)
	}
	if s, got := turn(`{"temperature":0}`, strings.Repeat("long\n", 20_000)); got != "Done." || len(s.warnings) == 0 {
		t.Errorf("a turn that fills the context gave %q, %q", got, s.warnings)
	}
	if _, got := turn(`{"temperature":0,"max_tokens":1,"tool_choice":"none"}`, ""); !strings.Contains(got, "failed: ") || !strings.Contains(got, "length limit") {
		t.Errorf("a reply that was cut off gave %q", got)
	}
}
