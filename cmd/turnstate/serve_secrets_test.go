//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTheServerPrintsNoSecretAndStoresNoToken(t *testing.T) {
	s := newSite(t, "")
	r := s.serve()
	call := r.ask("chat", "")
	r.send(s.ann, "/v1/requests/"+call.Request+"/answer", `{"decision":"allow_once"}`)
	r.send(s.shop, "/v1/calls/"+call.Call+"/start", `{"attempt":"x"}`)
	r.send(s.shop, "/v1/calls", `{"args":{"card":"private"`)
	r.send(s.shop+"x", "/v1/requests", "")
	if got := r.send(s.shop, "/v1/calls/"+call.Call+"/finish", `{"attempt":"x","status":"succeeded","result":"private"}`); got.State != "done" {
		t.Errorf("the finish gave %s", got.text)
	}
	s.must(r.cmd.Process.Signal(syscall.SIGTERM))
	var output strings.Builder
	for r.lines.Scan() {
		output.WriteString(r.lines.Text())
	}
	r.stop(syscall.SIGKILL)
	output.Write(r.stderr.Bytes())
	if text := output.String(); strings.Contains(text, "private") || strings.Contains(text, "tst_") {
		t.Errorf("the server printed %q", text)
	}

	_, secret, _ := strings.Cut(s.shop, ".")
	s.must(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), secret) {
			t.Errorf("%s holds a token", path)
		}
		return err
	}))
}
