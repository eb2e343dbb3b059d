package environment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/codemode"
)

func TestNoPartOfASecretReachesTheModelOrTheLog(t *testing.T) {
	const secret = `§§§§§"§§§§§` // no other text has this sign
	s := newSite(t, "")
	s.plain()
	s.set(Identity{}, Layer{}, true, "TOKEN='"+secret+"'")
	s.extra = []toolruntime.Tool{codemode.Tool(must(box())), toolruntime.Func[struct{ How string }, string]{
		Name: "leak",
		Run: func(_ context.Context, _ *toolruntime.Call, args struct{ How string }) (string, error) {
			switch args.How {
			case "error":
				return "", errors.New("bad token " + secret)
			case "panic":
				panic(secret)
			}
			return strings.Repeat(secret+" ", 50_000), nil // the runtime cuts it
		},
	}}
	s.check(os.WriteFile(s.project()+"/big", []byte(strings.Repeat(secret+" ", 20_000)), 0o600))
	g := s.run(s.begin(Caller{}, engine.Turn{Session: "s", Workspace: s.project()}))

	page := g.call("read_file", `{"path":"big"}`)
	var next struct {
		Result struct {
			Offset int `json:"next_offset"`
		}
	}
	s.check(json.Unmarshal([]byte(page), &next))
	results := []string{
		page, g.call("read_file", fmt.Sprintf(`{"path":"big","offset":%d}`, next.Result.Offset)),
		g.call("leak", `{"How":"error"}`), g.call("leak", `{"How":"panic"}`), g.call("leak", `{"How":"long"}`),
		g.shell("env"), g.shell("cat big"), g.shell("echo; cat big; echo 1234"),
		g.call("run_code", `{"code":"return JSON.stringify(await tools.shell({command: 'env'}))"}`),
		g.call("run_code", `{"code":"const half = '\\xa7'.repeat(5); return JSON.stringify(half + '\"' + half)"}`),
	}
	// The log holds random digests, in which the two bytes of one sign occur by chance.
	if log, _ := s.log(); strings.Contains(log, "§§§") || !strings.Contains(log, "[masked]") {
		t.Error("the log is not masked")
	}
	for i, text := range results {
		if at := strings.Index(text, "§"); at >= 0 || !strings.Contains(text, "[masked]") {
			t.Errorf("result %d is not masked: %.200q", i, text[max(0, at):])
		}
	}
}
