package codemode

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/internal/sys/jsvm"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// interpreters returns the /proc folders of those that this process started.
func interpreters(pid string) (found []string) {
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list) // its thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/cmdline"); string(name) == jsvm.Name+"\x00" {
				found = append(found, "/proc/"+child)
			}
			found = append(found, interpreters(child)...)
		}
	}
	return found
}

func TestTheInterpreterIsGrantedNothing(t *testing.T) {
	if _, err := sandbox.New(sandbox.Auto); err != nil {
		testenv.Skip(t, err.Error())
	}
	self := strconv.Itoa(os.Getpid())
	for _, kind := range []sandbox.Kind{sandbox.Auto, sandbox.External, sandbox.Off} {
		h := setup(t)
		h.code = Tool(must(sandbox.New(kind)))
		var proc []string
		h.waits(func() {
			defer h.runtime.Pause()
			proc = interpreters(self)
			for _, p := range proc {
				h.equal("environment", string(must(os.ReadFile(p+"/environ"))), "")
				h.contains(string(must(os.ReadFile(p+"/status"))), "Seccomp:\t2")
				h.equal("shares the network", must(os.Readlink(p+"/ns/net")) == must(os.Readlink("/proc/self/ns/net")), false)
				for _, name := range []string{h.path("ws/file"), "/etc/passwd"} {
					_, err := os.Stat(p + "/root" + name)
					h.equal(name+" is absent", os.IsNotExist(err), true)
				}
			}
		})
		h.run(code(`await %s`, js(h.ask("a"))))
		h.equal("interpreters during, and after", []int{len(proc), len(interpreters(self))}, "[1 0]")
	}
}

func TestAScriptRunsWhereNothingCanConfineIt(t *testing.T) {
	c, err := start(t.Context(), must(sandbox.New(sandbox.Off)))
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	if err := c.send(jsvm.Message{Kind: jsvm.Start, Body: []byte("return 6 * 7")}); err != nil {
		t.Fatal(err)
	}
	if m, err := c.receive(); err != nil || string(m.Body) != "42" {
		t.Errorf("got %+v, %v", m, err)
	}
}
