package mcp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/negotiation"
)

func needs(t *testing.T, program string) {
	if _, err := exec.LookPath("/usr/bin/" + program); err != nil {
		testenv.Skip(t, program+" is not installed")
	}
}

func TestAServerReachesOnlyTheGrantedHosts(t *testing.T) {
	needs(t, "curl")
	var sites [2]negotiation.Host
	for i := range sites {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
		defer site.Close()
		sites[i] = negotiation.Host(site.Listener.Addr().String())
	}
	h := setup(t)
	turn, first := h.begin(), negotiation.Expansion{Hosts: sites[:1]}
	h.change(engine.Change{Allow: first})
	h.equal("the granted host", turn.call("sh", fmt.Sprint("curl -fs http://", sites[0])), "hello")
	h.contains(turn.call("sh", fmt.Sprint("curl -fs http://", sites[1])), `"failed"`, string(sites[1])+" was refused")

	h.change(engine.Change{Allow: negotiation.Expansion{Network: true}})
	h.equal("the whole network", turn.call("sh", fmt.Sprint("curl -fs http://", sites[1])), "hello")
	h.change(engine.Change{Deny: first})
	h.awaitEnd()
	h.contains(turn.call("sh", fmt.Sprint("curl -fs http://", sites[0])), `"failed"`, "it is denied")
}

func TestAServerCannotLeaveAHookInForce(t *testing.T) {
	needs(t, "git")
	h := setup(t)
	turn := h.begin()
	h.contains(turn.send(t.Context(), "t__sh", map[string]string{"arg": "git init -q; echo >.git/hooks/pre-commit"}), `"ok":true`, "disabled")
	h.contains(turn.call("sh", "echo >.git/hooks/pre-commit"), `"failed"`)
	if _, err := os.Stat(h.top + "/ws/.git/hooks/pre-commit"); err == nil {
		t.Error("the hook is there")
	}
}
