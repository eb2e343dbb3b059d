package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
)

// A prompt asks the person at a terminal. Nothing is preselected, and what was
// typed before it appeared is discarded.
type prompt struct {
	in   *os.File
	out  *display.Writer
	turn chan struct{} // full while a question is on the screen
	read chan typed    // the result of a read that is still outstanding
}

type typed struct {
	line string
	err  error
}

func newPrompt(a *app) (engine.Client, error) {
	p := &prompt{in: os.Stdin, out: a.err, turn: make(chan struct{}, 1)}
	if !term.IsTerminal(int(p.in.Fd())) {
		var err error
		if p.in, err = os.OpenFile(terminalDevice, os.O_RDWR, 0); err != nil {
			return nil, usagef("--ask tty needs a terminal, and there is none; use --ask stdin, suspend or never")
		}
	}
	if !p.out.Terminal() && terminalWrites {
		p.out = display.NewWriter(p.in)
	}
	return p, nil
}

var keys = map[string]negotiation.Decision{
	"o": negotiation.AllowOnce, "once": negotiation.AllowOnce, "allow_once": negotiation.AllowOnce,
	"t": negotiation.AllowTurn, "turn": negotiation.AllowTurn, "allow_turn": negotiation.AllowTurn,
	"a": negotiation.Allow, "allow": negotiation.Allow,
	"d": negotiation.Deny, "deny": negotiation.Deny, "n": negotiation.Deny, "no": negotiation.Deny,
}

func (p *prompt) Ask(ctx context.Context, r lineage.Request) (negotiation.Answer, error) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if err := discardTyped(p.in); err != nil {
		return negotiation.Answer{}, fmt.Errorf("clearing the terminal's input: %w", err)
	}
	select {
	case <-p.read: // typed after an earlier question closed
		p.read = nil
	default:
	}
	p.show(r.Question)
	for {
		p.out.Prompt(display.Strong.F("Your answer: "))
		line, err := p.line(ctx)
		if err != nil {
			p.out.Line()
			if errors.Is(err, io.EOF) { // Ctrl-D is no fault
				err = nil
			}
			return negotiation.Answer{}, err
		}
		word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		d := keys[strings.ToLower(strings.TrimRight(word, ",:"))]
		if d == negotiation.Deny || d != "" && reason == "" { // "allow once" must not pass for "allow"
			return negotiation.Answer{Decision: d, Reason: strings.TrimSpace(reason), By: whoami()}, nil
		}
		p.out.Linef("Type o, t, a or d, and Enter. Ctrl-D leaves it unanswered.")
	}
}

func (p *prompt) show(q negotiation.Question) {
	item := func(what, format string, args ...any) {
		p.out.Line(display.Warn.F("  %-8s", what), display.Plain.F(format, args...))
	}
	p.out.Line()
	p.out.Line(display.Strong.F("The agent asks for more access."))
	p.out.Line(display.Faint.F("It says: "), display.Plain.F(`"%s"`, q.Justification))
	for _, e := range q.Expansion.Paths {
		item(string(e.Access), "%s%s", e.Path, note(e.Scope == negotiation.Subtree, "  and all below it"))
	}
	for _, h := range q.Expansion.Hosts {
		item("host", "%s", h)
	}
	if q.Expansion.Network {
		item("network", "any host")
	}
	for _, a := range q.Expansion.Actions {
		item("action", "%q on %q", a.Name, a.Resource)
	}
	p.out.Linef("[o] allow once   [t] allow for this turn   [a] allow for the session   [d REASON] deny")
}

// line returns the next line. A read cannot be cancelled, so one that outlasts
// its question serves the next.
func (p *prompt) line(ctx context.Context) (string, error) {
	if p.read == nil {
		p.read = make(chan typed, 1)
		go func(to chan<- typed) {
			buf := make([]byte, 8<<10) // a terminal gives a line at a time, and none is longer
			n, err := p.in.Read(buf)
			to <- typed{string(buf[:n]), err}
		}(p.read)
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case t := <-p.read:
		p.read = nil
		return t.line, t.err
	}
}
