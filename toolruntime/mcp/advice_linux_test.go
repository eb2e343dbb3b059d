package mcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/toolruntime"
)

func (h *host) warnings() *strings.Builder {
	var all strings.Builder
	h.config.Warn = func(message string) { fmt.Fprintln(&all, message) }
	return &all
}

func TestOnlyListedToolsAreOffered(t *testing.T) {
	t.Parallel()
	h := setup(t, func(c *Config) {
		c.Servers[0].Tools = []string{"read", "fe*"}
		c.Servers = append(c.Servers, Server{Name: "none", Command: "no-such-server", Tools: []string{}})
	})
	warnings, turn := h.warnings(), h.begin()
	h.equal("offered", []bool{turn.offers("t__read"), turn.offers("t__fetch")}, "[true false]")
	h.contains(turn.call("fetch", "file"), "unknown_tool")
	h.contains(turn.send(t.Context(), "run_code", map[string]string{"code": "return await tools.t__fetch({arg: 'file'})"}), `"ok":false`)
	h.contains(warnings, `does not list "fe*"`)
}

func TestAServerWithNoToolsIsNoFailure(t *testing.T) {
	t.Parallel()
	h := setup(t, quirk("prompts"))
	warnings, turn := h.warnings(), h.begin()
	h.equal("the other tools are offered", turn.offers("shell"), true)
	h.contains(warnings, "has no tools")
}

func TestProvidersLimitsAreWarnedOf(t *testing.T) {
	t.Parallel()
	h := setup(t, func(c *Config) { c.Servers[0].Name = "1t" })
	for i := range maxOffered - 10 {
		h.config.Tools = append(h.config.Tools, toolruntime.Func[struct{}, bool]{Name: fmt.Sprint("f", i)})
	}
	warnings := h.warnings()
	must(h.pool.Mount(t.Context(), h.claim(), h.config))
	h.contains(warnings, "3 of its tools are renamed", "begin with a letter", `accept only 128; choose among a server's with "tools"`)
}
