package turnstate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/errcode"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Server is how to reach "turnstate serve".
type Server struct {
	URL string
	// Token is an agent's, as "turnstate token create" printed it.
	Token string
	// RetryFor is how long a request that fails is sent again. Zero means 15 seconds.
	RetryFor time.Duration
	// Transport sends the requests. The default follows the proxy variables. Redirects are never followed.
	Transport http.RoundTripper
}

// A remoteGate is a server.
type remoteGate struct {
	Server
	close func() error
}

func newRemoteGate(s Server) (*remoteGate, error) {
	s.URL, s.Token, s.RetryFor = strings.TrimSuffix(s.URL, "/"), strings.TrimSpace(s.Token), cmp.Or(s.RetryFor, defaultRetry)
	u, err := url.Parse(s.URL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(s.URL, "?#"):
		return nil, invalid(`the URL must be the address of "turnstate serve", such as http://127.0.0.1:7420`)
	case s.Token == "" || strings.ContainsFunc(s.Token, func(r rune) bool { return r < '!' || r > '~' }):
		return nil, invalid(`the token is missing or malformed; make one with "turnstate token create"`)
	case s.RetryFor < 0:
		return nil, invalid("RetryFor is negative; leave it zero for the default")
	}
	own := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: time.Minute}
	if s.Transport == nil {
		s.Transport = own
	}
	return &remoteGate{s, func() error { own.CloseIdleConnections(); return nil }}, nil
}

// A body is a request's JSON. Use set for the fields that may be left out.
type body map[string]any

func set[T comparable](b body, name string, value T) {
	if value != *new(T) {
		b[name] = value
	}
}

func (g *remoteGate) begin(ctx context.Context, t engine.GatedTurn) (report engine.TurnReport, _ error) {
	b := body{"session": t.Session, "turn": t.Key, "input": t.Input, "edit": t.Edit}
	set(b, "user", t.User)
	err := g.post(ctx, "turns", b, 0, &report)
	return report, err
}

func (g *remoteGate) end(ctx context.Context, session requestlog.SessionID, key requestlog.TurnKey) error {
	return g.post(ctx, "turns/end", body{"session": session, "turn": key}, 0, new(engine.TurnReport))
}

func (g *remoteGate) ask(ctx context.Context, p engine.Proposal) (lineage.Call, error) {
	return g.askHeld(ctx, p, 0)
}

func (g *remoteGate) wait(ctx context.Context, p engine.Proposal, _ lineage.Call) (lineage.Call, error) {
	call, err := g.askHeld(ctx, p, hold)
	if hasCode(err, errcode.Limit) { // the server can hold no more replies
		return g.ask(ctx, p)
	}
	return call, err
}

func (g *remoteGate) askHeld(ctx context.Context, p engine.Proposal, held time.Duration) (call lineage.Call, _ error) {
	b := askBody(p)
	set(b, "wait", held.Seconds())
	err := g.post(ctx, "calls", b, held, &call)
	return call, err
}

func (g *remoteGate) giveBack(ctx context.Context, p engine.Proposal) error {
	return g.post(ctx, "calls/give-back", askBody(p), 0, new(struct{}))
}

func askBody(p engine.Proposal) body {
	b := body{"session": p.Session, "turn": p.Turn, "tool": p.Tool, "args": p.Args, "run": p.Run}
	if p.AlwaysAsk || p.NoApproval {
		b["ask"] = p.AlwaysAsk
	}
	if len(p.Heard) > 0 {
		b["heard"] = p.Heard
	}
	set(b, "resumes", p.Resumes)
	set(b, "ref", p.Ref)
	set(b, "step", p.Step)
	set(b, "repeatable", p.Repeatable)
	set(b, "key", p.Key)
	set(b, "summary", p.Summary)
	set(b, "reopen", p.Reopen)
	set(b, "expires_in", p.ExpiresIn.Seconds())
	set(b, "use_within", p.UseWithin.Seconds())
	set(b, "attempt", p.Attempt)
	set(b, "lease", p.Lease.Seconds())
	return b
}

func (g *remoteGate) start(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) (lineage.Call, error) {
	return g.onCall(ctx, id, "start", body{"attempt": attempt, "lease": lease.Seconds()})
}

func (g *remoteGate) renew(ctx context.Context, id requestlog.CallID, attempt string, lease time.Duration) error {
	_, err := g.onCall(ctx, id, "renew", body{"attempt": attempt, "lease": lease.Seconds()})
	return err
}

func (g *remoteGate) finish(ctx context.Context, id requestlog.CallID, attempt string, status negotiation.CallStatus, result json.RawMessage) (lineage.Call, error) {
	b := body{"attempt": attempt, "status": status}
	if result != nil {
		b["result"] = result
	}
	return g.onCall(ctx, id, "finish", b)
}

func (g *remoteGate) onCall(ctx context.Context, id requestlog.CallID, step string, b body) (call lineage.Call, _ error) {
	err := g.post(ctx, "calls/"+url.PathEscape(string(id))+"/"+step, b, 0, &call)
	return call, err
}

// post sends one request until the server itself replies. Every route is
// idempotent, so the same bytes can be sent again.
func (g *remoteGate) post(ctx context.Context, path string, b body, held time.Duration, reply any) error {
	text, err := marshal(b)
	if err != nil {
		return invalid("%v", err)
	}
	var deadline time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := g.postOnce(ctx, path, text, held, reply)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(g.RetryFor)
		}
		left := time.Until(deadline)
		if !hasCode(err, codeUnreachable, errcode.Unavailable) || left <= 0 {
			return err
		}
		if err := sleep(ctx, min(left, pause/2+rand.N(pause/2))); err != nil {
			return err
		}
	}
}

func (g *remoteGate) postOnce(ctx context.Context, path string, text []byte, held time.Duration, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, held+replyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/v1/"+path, bytes.NewReader(text))
	if err != nil {
		return invalid("%v", err)
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := g.Transport.RoundTrip(request)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
		err = errors.Join(err, response.Body.Close())
	}
	if err != nil {
		return failure(codeUnreachable, `no reply from %s (%v); check that "turnstate serve" is running there`, g.URL, err)
	}
	if response.StatusCode == http.StatusOK && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Unmarshal(text, reply) == nil {
		return nil
	}
	return g.errorOf(response.StatusCode, text)
}

func (g *remoteGate) errorOf(status int, text []byte) error {
	var problem struct {
		Code   errcode.Code
		Detail string
		Field  errcode.Field
		Call   lineage.Call
	}
	if json.Unmarshal(text, &problem) == nil && problem.Code != "" {
		e := failure(problem.Code, "%s", cmp.Or(problem.Detail, string(problem.Code)))
		e.Call, e.field = callOf(problem.Call), problem.Field
		return e
	}
	code := codeBadReply // a reply with no code may be a proxy's
	switch {
	case status == http.StatusRequestEntityTooLarge:
		code = errcode.TooLarge
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		code = codeUnreachable
	}
	return failure(code, "%s replied with HTTP %d, but not as turnstate does; check the URL and any proxy", g.URL, status)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
