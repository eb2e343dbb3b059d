//go:build !race

// The race detector slows the interpreter too much for these, and has nothing to
// see in its one thread.

package codemode

import (
	"testing"
	"time"

	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

func TestAScriptThatAllocatesWithoutEndFailsAlone(t *testing.T) {
	t.Parallel()
	h := setup(t)
	h.code = tool(must(sandbox.New(sandbox.Off)), time.Hour)
	for _, script := range []string{
		`new ArrayBuffer(65 << 20)`,
		`for (let s = "x";;) s = [s, s].join()`,
		`for (const a = [];;) a.push("x".repeat(1e5) + a.length)`,
		`for (globalThis.a = null;;) a = {a}`,                                            // with no room left to throw
		`for (const content = "x".repeat(4e6);;) tools.write_file({path: "f", content})`, // on the host's side
	} {
		h.contains(h.eval("%s", script), "out of memory, at the limit of 64 MiB")
	}
}

func TestAScriptMayAwaitAsOftenAsItHasTime(t *testing.T) {
	t.Parallel()
	h := setup(t)
	h.code = tool(must(sandbox.New(sandbox.Off)), time.Hour)
	h.equal("result", h.eval(`for (let i = 0; i < 11e5; i++) await 0; return 1`), `{"ok":true,"result":1}`)
}
