package turnstate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnstate/turnstate"
	"github.com/turnstate/turnstate/internal/host"
)

// echo is a tool that needs no answer, and returns its arguments as Go prints them.
func echo[A any](name string) turnstate.Tool[A, string] {
	tool := turnstate.Guard(name, func(_ context.Context, _ string, args A) (string, error) { return fmt.Sprintf("%s", any(args)), nil })
	tool.Ask = func(A) bool { return false }
	return tool
}

func (s *site) code(err error, want string) {
	s.Helper()
	if e, ours := errors.AsType[*turnstate.Error](err); !ours || e.Code != want {
		s.Fatalf("got %v, want the code %s", err, want)
	}
}

func TestAFunctionGetsExactlyWhatWasShown(t *testing.T) {
	s := newSite(t)
	ctx, turn := t.Context(), s.begin(s.dial(s.api.ServeHTTP))
	type order struct{ ID, hidden string }
	if got := must(echo[order]("struct").Call(ctx, turn, order{"A", "B"})).Value; got != "{A }" {
		t.Errorf("it got %s", got)
	}
	raw := echo[json.RawMessage]("raw")
	if got := must(raw.Call(ctx, turn, json.RawMessage(`{"n": 9007199254740993}`))).Value; got != `{"n":9007199254740993}` {
		t.Errorf("it got %s", got)
	}

	if got := must(echo[object]("marks").Call(ctx, turn, object{"a": "\ufffd", "b": `\ufffd`})).Value; got != "map[a:\ufffd b:\\ufffd]" {
		t.Errorf("it got %s", got)
	}

	loose, args := echo[object]("loose"), object{"to": "ann"}
	loose.Ask = nil
	loose.Summary = func(args object) string { args["to"] = "eve"; return "\x00\xff" + strings.Repeat("é", 5000) }
	ran := make(chan string)
	go func() { ran <- must(loose.Call(ctx, turn, args)).Value }()
	s.answer("allow_once", "")
	if got := <-ran; got != "map[to:ann]" {
		t.Errorf("it got %s", got)
	}

	_, rounded := loose.Call(ctx, turn, object{"n": int64(9007199254740993)})
	_, repeated := raw.Call(ctx, turn, json.RawMessage(`{"n":1,"n":2}`))
	_, list := raw.Call(ctx, turn, json.RawMessage(`[]`))
	_, deep := raw.Call(ctx, turn, json.RawMessage(strings.Repeat(`{"a":`, 100)+"1"+strings.Repeat("}", 100)))
	_, garbled := loose.Call(ctx, turn, object{"file": "caf\xe9"})
	for _, err := range []error{rounded, repeated, list, deep, garbled} {
		if !errors.Is(err, turnstate.ErrBadArguments) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAProgramsMistakesAreFoundBeforeAnybodyIsAsked(t *testing.T) {
	s := newSite(t)
	client := s.dial(s.api.ServeHTTP)
	ctx, turn, tool := t.Context(), s.begin(client), echo[object]("refund")
	must(tool.Call(ctx, turn, nil))
	_, err := echo[object]("refund").Call(ctx, turn, nil)
	s.code(err, "name_clash")

	tool.Ask, tool.Suspend = nil, true
	long, garbled := tool, tool
	long.Lease, garbled.Key = 25*time.Hour, func(object) string { return "\xff" }
	for _, bad := range []turnstate.Tool[object, string]{long, garbled, {}} {
		_, err = bad.Call(ctx, turn, object{"order": "A"})
		s.code(err, "invalid")
	}
	type job struct{ Done chan int }
	type report struct{ Cause error }
	_, channel := echo[job]("job").Call(ctx, turn, job{})
	_, method := echo[report]("report").Call(ctx, turn, report{errors.New("x")})
	_, number := echo[int]("number").Call(ctx, turn, 1)
	for _, err := range []error{channel, method, number} {
		if s.code(err, "invalid"); turnstate.ForModel(err) {
			t.Errorf("the model is told: %v", err)
		}
	}
	_, err = tool.Call(ctx, nil, nil)
	s.code(err, "invalid")
	for _, m := range []turnstate.Message{{Session: "s"}, {Key: "m1"}, {Session: "\xff", Key: "m1"}} {
		_, err = client.Begin(ctx, m)
		s.code(err, "invalid")
	}
	for _, saved := range []string{"", "{}", "null"} {
		_, err = client.Resume(ctx, saved)
		s.code(err, "invalid")
	}
	for _, server := range []turnstate.Server{{URL: "127.0.0.1:7420", Token: "t"}, {URL: "http://127.0.0.1:7420"}} {
		_, err = turnstate.Dial(server)
		s.code(err, "invalid")
	}
	if requests := s.pending(); len(requests) > 0 {
		t.Errorf("pending: %v", requests)
	}
}

func TestAToolMaySpeakForItselfAfterAnInnerCall(t *testing.T) {
	s := newSite(t)
	turn, inner := s.begin(turnstate.New(s.engine)), echo[object]("inner")
	inner.Ask, inner.Suspend = nil, true
	outer := turnstate.Guard("outer", func(ctx context.Context, _ string, _ object) (int, error) {
		_, err := inner.Call(ctx, turn, nil)
		return 0, fmt.Errorf("%w: %w", turnstate.ErrNotHappened, err)
	})
	outer.Ask = func(object) bool { return false }
	_, err := outer.Call(t.Context(), turn, nil)
	s.code(err, "not_happened")
	if !errors.Is(err, turnstate.ErrNotHappened) || errors.Is(err, turnstate.ErrPending) {
		t.Errorf("got %v", err)
	}
}

func TestAnOrdinaryErrorWarnsTheModelAndCanBeFound(t *testing.T) {
	s := newSite(t)
	tool := turnstate.Guard("refund", func(context.Context, string, object) (int, error) { return 0, io.ErrUnexpectedEOF })
	tool.Ask = func(object) bool { return false }
	_, err := tool.Call(t.Context(), s.begin(turnstate.New(s.engine)), nil)
	if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), "unknown whether it took effect") {
		t.Errorf("got %v", err)
	}
}

func TestLeavingClosesNothingAndLosesNoOutcome(t *testing.T) {
	for _, name := range []string{"http", "engine"} {
		s := newSite(t)
		client := map[string]*turnstate.Client{"http": s.dial(s.api.ServeHTTP), "engine": turnstate.New(s.engine)}[name]
		ctx, cancel := context.WithCancel(t.Context())
		tool := turnstate.Guard("refund", func(context.Context, string, object) (int, error) { cancel(); return 7, nil })
		tool.Suspend = true
		_, err := tool.Call(ctx, s.begin(client), nil)
		s.code(err, "pending")

		tool.Suspend = false
		brief, stop := context.WithTimeout(ctx, 50*time.Millisecond)
		_, err = tool.Call(brief, s.begin(client), nil)
		stop()
		if !errors.Is(err, context.DeadlineExceeded) || turnstate.ForModel(err) {
			t.Fatalf("%s: got %v", name, err)
		}
		s.answer("allow_once", "")
		must(tool.Call(ctx, s.begin(client), nil))
		if again := must(tool.Call(t.Context(), s.begin(client), nil)); again.Value != 7 || again.Replay == "" {
			t.Errorf("%s: got %v", name, again)
		}
	}
}

func TestAStrangeReplyIsNeitherAYesNorANo(t *testing.T) {
	for name, reply := range map[string]struct {
		route  string
		status int
		body   string
	}{
		"a redirect":   {"calls", http.StatusTemporaryRedirect, ""},
		"a page":       {"calls", http.StatusOK, "<html>"},
		"nothing":      {"calls", http.StatusOK, "null"},
		"a new state":  {"calls", http.StatusOK, `{"call":"c","state":"escalated"}`},
		"a proxy's no": {"calls", http.StatusForbidden, "denied"},
		"a bare start": {"calls", http.StatusOK, `{"call":"c","started":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			turn := s.begin(s.dial(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, reply.route) || r.URL.RawQuery != "" {
					r.URL.RawQuery = ""
					s.api.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Location", r.URL.Path+"?moved")
				w.WriteHeader(reply.status)
				_, _ = io.WriteString(w, reply.body)
			}))
			result, err := echo[object]("refund").Call(t.Context(), turn, nil)
			s.code(err, "bad_reply")
			if result.Value != "" || turnstate.ForModel(err) {
				t.Errorf("got %v and %v", result, err)
			}
		})
	}
}

func TestAProxysFaultsAreRetried(t *testing.T) {
	s := newSite(t)
	var requests atomic.Int64
	turn := s.begin(s.dial(func(w http.ResponseWriter, r *http.Request) {
		if n := requests.Add(1); n%2 == 1 {
			w.WriteHeader([]int{502, 503, 408, 429}[n/2%4])
			return
		}
		s.api.ServeHTTP(w, r)
	}))
	if result := must(echo[object]("refund").Call(t.Context(), turn, nil)); result.Value != "map[]" || requests.Load() != 6 {
		t.Errorf("got %v after %d requests", result, requests.Load())
	}
}

func TestTheCommandCanReachALogThatIsOpen(t *testing.T) {
	s, path := &site{T: t}, filepath.Join(t.TempDir(), "log.db")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	client := must(turnstate.Open(t.Context(), path))
	defer client.Close()
	s.begin(client)
	s.must(must(host.New(host.Config{Log: path})).Use(t.Context(), host.Edit, func(l *host.Log) error {
		_, err := l.Head(t.Context(), "s")
		return err
	}))
}
