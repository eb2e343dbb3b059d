package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

type askMode string

const (
	askTTY     askMode = "tty"
	askStdin   askMode = "stdin"
	askSuspend askMode = "suspend"
	askNever   askMode = "never"
)

// maxAnswer bounds a line of input, well above the longest reason.
const maxAnswer = 1 << 20

func (h *host) chooseClient() (err error) {
	mode := askNever
	if h.flags.Ask != nil {
		mode = *h.flags.Ask
	} else if term.IsTerminal(int(os.Stdin.Fd())) {
		mode = askTTY
	}
	switch mode {
	case askTTY:
		h.config.Client, err = newPrompt(h.app)
	case askStdin:
		h.config.Client = &lineClient{host: h, in: os.Stdin, shown: map[requestlog.RequestID]bool{}, lines: make(chan answerLine)}
	case askSuspend:
		h.config.Client = engine.Suspend()
	case askNever:
	}
	return err
}

// A lineClient takes answers from a program, one line of JSON each.
type lineClient struct {
	host  *host
	in    io.Reader
	start sync.Once
	lines chan answerLine

	mu      sync.Mutex
	shown   map[requestlog.RequestID]bool
	pending requestlog.RequestID
}

type answerLine struct {
	Request  requestlog.RequestID `json:"request"`
	Decision soleDecision         `json:"decision"`
	Reason   string               `json:"reason"`
	By       string               `json:"by"`

	err error
}

// A soleDecision refuses a second value, which would otherwise replace a "no".
type soleDecision negotiation.Decision

func (d *soleDecision) UnmarshalText(text []byte) error {
	if *d != "" {
		return errors.New("there are two decisions")
	}
	*d = soleDecision(text)
	return nil
}

func (l answerLine) answer() negotiation.Answer {
	return negotiation.Answer{Decision: negotiation.Decision(l.Decision), Reason: l.Reason, By: cmp.Or(l.By, whoami())}
}

func (c *lineClient) Ask(ctx context.Context, r lineage.Request) (negotiation.Answer, error) {
	c.await(r.ID)
	defer c.await("")
	c.start.Do(func() { go c.read() })
	select {
	case <-ctx.Done():
		return negotiation.Answer{}, ctx.Err()
	case line, open := <-c.lines:
		switch {
		case !open:
			return negotiation.Answer{}, io.EOF
		case line.err != nil:
		case line.Request != r.ID:
			line.err = fmt.Errorf("it is for the request %q", line.Request)
		case line.answer().Decision != negotiation.Deny: // the engine takes a no, however it is worded
			line.err = line.answer().Validate()
		}
		if line.err != nil {
			c.host.warn("a line of input is no answer to request %s, which is dismissed: %v", r.ID, line.err)
		}
		return line.answer(), line.err
	}
}

func (c *lineClient) await(id requestlog.RequestID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending = id; id != "" {
		c.shown[id] = true
	}
}

func (c *lineClient) read() {
	defer close(c.lines)
	in := bufio.NewScanner(c.in)
	for in.Buffer(nil, maxAnswer); in.Scan(); {
		var line answerLine
		if json.Unmarshal(bytes.TrimPrefix(in.Bytes(), []byte("\ufeff")), &line) != nil {
			line = answerLine{err: errors.New(`it is not of the form {"request":"…","decision":"…"}`)}
		}
		if !c.direct(line) {
			c.lines <- line
		}
	}
	if err := in.Err(); err != nil {
		c.host.warn("reading answers: %v", err)
	}
}

// direct gives the engine a line that no waiting Ask may be there to take: any
// denial, which counts even when it is late, and an answer to a request that is over.
func (c *lineClient) direct(line answerLine) (taken bool) {
	c.mu.Lock()
	shown, idle := c.shown[line.Request], c.pending == ""
	c.mu.Unlock()
	if !shown || line.answer().Decision != negotiation.Deny && !idle {
		return false
	}
	_, err := c.host.engine.Answer(c.host.ctx, line.Request, line.answer())
	if err != nil && idle {
		c.host.warn("%v", err)
	}
	return err == nil || idle
}
