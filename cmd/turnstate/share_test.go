//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// A desk is a folder with a log, in which a session waits for an answer.
type desk struct {
	*testing.T
	dir     string
	request string
}

// newDesk writes a log whose replay and export are each larger than a pipe holds.
func newDesk(t *testing.T, flags ...string) desk {
	d := desk{T: t, dir: t.TempDir()}
	steps := fmt.Sprintf(`{"calls":[{"tool":"request_boundary","args":{"network":true,"justification":%q}}]}`, strings.Repeat("why ", 1000))
	for name, text := range map[string]string{"steps": steps, "key": pipedKey} {
		if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := d.command(append([]string{"run", "--session", "s", "--script", "steps", "--ask", "suspend", "--json", strings.Repeat("go ", 40_000)}, flags...)...)
	out, err := run.Output()
	found := regexp.MustCompile(`"request":"([^"]+)"`).FindSubmatch(out)
	if codeOf(err) != "5" || found == nil {
		t.Fatalf("run: %v\n%s", err, out)
	}
	d.request = string(found[1])
	return d
}

func (d desk) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.Context(), "turnstate", append(args, "--log", "log.db")...)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0", "XDG_CONFIG_HOME="+d.dir)
	return cmd
}

func (d desk) succeeds(cmd *exec.Cmd) {
	d.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		d.Errorf("%v: %v\n%s", cmd.Args, err, out)
	}
}

func TestAStalledReaderKeepsNoDenialOut(t *testing.T) {
	for _, args := range [][]string{{"replay", "--json"}, {"export"}} {
		d := newDesk(t)
		want, err := d.command(args...).Output()
		if err != nil {
			t.Fatal(err)
		}
		reader := d.command(args...)
		pager, err := reader.StdoutPipe()
		if err := errors.Join(err, reader.Start()); err != nil {
			t.Fatal(err)
		}
		first := make([]byte, 1)
		_, firstErr := io.ReadFull(pager, first)
		d.succeeds(d.command("answer", d.request, "deny"))
		d.succeeds(d.command("boundary", "--deny", "secret"))
		rest, err := io.ReadAll(pager)
		if err := errors.Join(firstErr, err, reader.Wait()); err != nil || !bytes.Equal(append(first, rest...), want) {
			t.Errorf("%v printed %d bytes of %d: %v", args, 1+len(rest), len(want), err)
		}
	}
}

func TestShortCommandsQueueForTheFile(t *testing.T) {
	const each = 8
	d := newDesk(t)
	var wg sync.WaitGroup
	for i := range each {
		for _, args := range [][]string{{"answer", d.request, "deny"}, {"boundary", "--deny", fmt.Sprint("secret", i)}, {"verify"}} {
			wg.Go(func() { d.succeeds(d.command(args...)) })
		}
	}
	wg.Wait()
	if out, err := d.command("boundary").Output(); err != nil || bytes.Count(out, []byte("/secret")) != each {
		t.Errorf("%v\n%s", err, out)
	}
}

const pipedKey = "an example key, which is long enough"

func TestTheKeyFileCanBeAPipe(t *testing.T) {
	d := newDesk(t, "--key-file", "key")
	for _, args := range [][]string{
		{"status"}, {"verify"}, {"backup", "copy.db"}, {"answer", d.request, "deny"}, {"recover"},
		{"run", "--session", "t", "--script", "done", "go"}, {"prune", "--older-than", "0s"},
	} {
		if err := os.WriteFile(filepath.Join(d.dir, "done"), []byte(`{"text":"Done."}`), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := d.command(append(args, "--key-file", "/dev/stdin")...)
		cmd.Stdin = strings.NewReader(pipedKey)
		d.succeeds(cmd)
	}
}
