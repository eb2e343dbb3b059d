package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/engine/httpapi"
	"github.com/turnstate/turnstate/internal/input/token"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime/environment"
)

// A gate is the handler of "turnstate serve" on loopback, with stored tokens.
type gate struct {
	client
	log   *waitedLog
	close func()
}

// A waitedLog counts those who wait on it, which is how many replies are held.
type waitedLog struct {
	*requestlog.Bolt
	waiting atomic.Int64
}

func (l *waitedLog) Wait(ctx context.Context, session requestlog.SessionID, after requestlog.Seq) error {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	return l.Bolt.Wait(ctx, session, after)
}

func (b *bench) serveGate(path string) (*gate, error) {
	settings, err := environment.File(path)
	if err != nil {
		return nil, err
	}
	agent, agentErr := token.Create(b.ctx, settings, token.Token{Name: "bot", Role: string(httpapi.Agent)})
	approver, approverErr := token.Create(b.ctx, settings, token.Token{Name: "ada", Role: string(httpapi.Approver)})
	if err := errors.Join(agentErr, approverErr); err != nil {
		return nil, err
	}
	bolt, err := requestlog.OpenBolt(path, requestlog.OpenWrite)
	if err != nil {
		return nil, err
	}
	log := &waitedLog{Bolt: bolt}
	eng, err := engine.New(b.ctx, log, engine.Config{})
	if err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	handler, err := httpapi.New(eng, httpapi.Config{Settings: settings})
	if err != nil {
		return nil, errors.Join(err, eng.Close())
	}
	server, transport := httptest.NewServer(handler), &http.Transport{MaxIdleConnsPerHost: 2 * heldReplies}
	return &gate{client{b.ctx, &http.Client{Transport: transport}, server.URL, agent, approver}, log, func() {
		handler.Close()
		transport.CloseIdleConnections()
		server.Close()
		_ = eng.Close() // the next to open the log reports any damage
	}}, nil
}

// A client plays both the agent and the approver.
type client struct {
	ctx             context.Context
	http            *http.Client
	url             string
	agent, approver string // their tokens
}

type gatedTurn struct{ session, key string }

type gatedCall struct{ Call, Request, State string }

func (c client) begin(t gatedTurn) error {
	return c.post(c.agent, "/v1/turns", fmt.Sprintf(`{"session":%q,"turn":%q,"input":"Refund them."}`, t.session, t.key), nil)
}

// ask asks for a turn's call number n, and lets the reply be held for so many seconds.
func (c client) ask(t gatedTurn, n, wait int) (call gatedCall, _ error) {
	body := fmt.Sprintf(`{"session":%q,"turn":%q,"tool":"refund","args":{"order":%d,"amount":25},"wait":%d}`, t.session, t.key, n, wait)
	err := c.post(c.agent, "/v1/calls", body, &call)
	return call, err
}

func (c client) approve(call gatedCall) error {
	return c.post(c.approver, "/v1/requests/"+call.Request+"/answer", `{"decision":"allow_once"}`, nil)
}

// post decodes the reply into call, unless that is nil.
func (c client) post(token, path, body string, call *gatedCall) error {
	r, err := http.NewRequestWithContext(c.ctx, http.MethodPost, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", path, response.Status, reply)
	case err == nil && call != nil:
		return json.Unmarshal(reply, call)
	}
	return err
}
