package enginetest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/provider"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/openai"
)

// A servedRuntime also sends each prompt to a server.
type servedRuntime struct {
	toolRuntime
	send func(toolruntime.Prompt)
}

func (rt servedRuntime) Next(ctx context.Context) (bool, error) {
	p, err := rt.Runtime.Next(ctx)
	if err == nil {
		rt.send(p)
	}
	return slices.ContainsFunc(p.Tools, func(s toolruntime.Spec) bool { return s.Name == askTool }), err
}

func TestAStrictServerAcceptsEveryHistory(t *testing.T) {
	for name, strict := range map[string]provider.Strict{
		"the common rules": {},
		"every demand":     {ShortIDs: true, Reasoning: true, Signatures: true, NoChoice: true},
	} {
		t.Run(name, func(t *testing.T) {
			var accepted atomic.Int64
			server := httptest.NewServer(strict.Guard(func(w http.ResponseWriter, _ *http.Request) {
				accepted.Add(1)
				fmt.Fprint(w, `{"choices":[{"message":{"content":"ok"}}]}`)
			}))
			defer server.Close()
			model, err := openai.New(openai.Config{BaseURL: server.URL, Model: "m", HTTPClient: server.Client()})
			if err != nil {
				t.Fatal(err)
			}
			send := func(p toolruntime.Prompt) {
				if _, err := model.Generate(t.Context(), p); err != nil && !t.Failed() {
					t.Errorf("%v\nfor the history %s", err, p.Messages)
				}
			}
			h := Harness{Runtime: func(seg *engine.Segment, host Host) (Runtime, error) {
				rt, err := newToolRuntime(seg, host)
				if err != nil {
					return nil, err
				}
				return servedRuntime{rt.(toolRuntime), send}, nil
			}}
			report, err := h.Check(t.Context(), 0, 60)
			if err != nil || accepted.Load() < int64(report.Histories) {
				t.Errorf("%d requests were accepted in %+v: %v", accepted.Load(), report, err)
			}
		})
	}
}
