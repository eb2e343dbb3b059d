package codemode

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

const canary = "canary-5521"

// handling passes the canary through each way in which a hidden call can end.
const handling = `const s = (await tools.read_file({path: "secret"})).result.content
	console.log(s); console.error(s); Promise.reject(new Error(s))
	const codes = []
	for (const [tool, args] of [
		["write_file", {path: s, content: s}],
		["read_file", {path: "missing/" + s}],
		["read_file", {path: "../a/" + s}],
		["read_file", {path: "../log.d/" + s}],
		["read_file", {[s]: s}],
		[s, {s}],
		["shell", {command: "cat secret; cat secret >&2"}],
		["shell", {command: "true", needs: {actions: [{name: s, resource: s}]}}],
		["fail", {s}],
		["fail", {s, panic: true}],
		["request_boundary", {paths: [{path: s, access: s, scope: s}], justification: s}],
		["request_boundary", {paths: [{path: "../log.d/" + s, access: "read", scope: "exact"}], justification: s}],
		["request_boundary", {paths: [{path: s, access: "read", scope: "exact"}], justification: s}],
	]) codes.push((await tools[tool](args)).error?.code ?? "ok")
	if (codes.length) ({[s]() { throw new Error(codes.join(" ")) }})[s]()`

func TestHiddenDataStaysHidden(t *testing.T) {
	const inner = "TURNSTATE_TEST_INNER" // so that the host's own output can be searched
	if os.Getenv(inner) == "" {
		cmd := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inner+"=1")
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), canary) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	h := setup(t)
	h.put("ws/secret", canary)
	type args struct {
		S     string `json:"s"`
		Panic bool   `json:"panic,omitempty"`
	}
	h.more = append(h.more, tightest(must(sandbox.New(sandbox.Off))).Shell(), toolruntime.Func[args, string]{Name: "fail",
		Run: func(_ context.Context, _ *toolruntime.Call, a args) (string, error) {
			if a.Panic {
				panic(a.S)
			}
			return "", errors.New(a.S)
		}})
	h.answers(negotiation.Deny)
	first := h.run(code("%s", handling))
	h.contains(h.shown(1), "ok failed boundary_required conflict invalid_arguments unknown_tool ok boundary_required failed outcome_unknown invalid_declaration conflict ok")
	h.equal("written, needs, hidden needs", []any{h.exists("ws/" + canary), first.Needs, first.HiddenNeeds}, "[true [] true]")
	second := h.run(h.ask("a"), code("%s", handling))
	h.contains(h.shown(2), "negotiation_closed")

	told := fmt.Sprintf("%+v %+v %s %s", first, second, h.prompts[2].System, h.prompts[2].Messages)
	h.check(h.engine.Close())
	digest := sha256.Sum256([]byte(canary))
	for _, secret := range []string{canary, string(digest[:]), hex.EncodeToString(digest[:])} {
		h.equal("told, stored", []bool{strings.Contains(told, secret), h.stored([]byte(secret))}, "[false false]")
	}
	h.equal("the script is told, stored", []bool{strings.Contains(told, "codes.push"), h.stored([]byte("codes.push"))}, "[true true]")
}
