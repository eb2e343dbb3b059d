package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/engine/httpapi"
	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/input/textfile"
	"github.com/turnstate/turnstate/internal/input/token"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// maxToken bounds the file of --token-file, well above the longest token.
const maxToken = 4 << 10

type answerCmd struct {
	Request   requestlog.RequestID `arg:"" help:"The request's id."`
	Decision  negotiation.Decision `arg:"" enum:"allow,allow_turn,allow_once,deny_call,deny,deny_session" help:"One of the request's choices: allow, allow_turn, allow_once, deny_call, deny or deny_session."`
	AsOf      uint64               `placeholder:"N" help:"The as_of of the request as you saw it. A yes is refused if it has gained a warning or a message since."`
	Instead   string               `placeholder:"JSON" help:"With deny_call, change a gated call: all the arguments that you want in place of its own. This counts as your yes to that call."`
	TokenFile string               `placeholder:"FILE" help:"A file or pipe that holds your approver's token. You then answer under its name, and are in its groups."`
	operatorFlags
}

func (*answerCmd) Help() string {
	return `The first answer wins, and wakes a host that waits for it. A later one exits 1 and names the winner. But a refusal still counts after the request has closed, and takes back the approval of a call that has not started.

	allow_once    this call
	allow_turn    this access, until the turn is over
	allow         this access, for the session
	deny_call     not this call; the agent may ask for another
	deny          no, and no more questions in this turn
	deny_session  deny, and forbid the tool or the access until "boundary" lifts that

If a rule names who must approve, a yes counts only with --token-file, and the request stays pending until there are enough.

Examples:

	turnstate answer 019b53c4-7d2e-7c55-9a10-4f6b1e0c2d77 deny --reason "Not the payroll folder"
	turnstate answer 019b53c4-7d2e-7c55-9a10-4f6b1e0c2d77 allow_once --token-file fay.token
	turnstate answer 019b53c4-7d2e-7c55-9a10-4f6b1e0c2d77 deny_call --instead '{"order":"A-17","amount":50}'`
}

func (c *answerCmd) Run(a *app) error {
	answer := negotiation.Answer{Decision: c.Decision, Reason: c.Reason, By: c.operator().By, AsOf: c.AsOf, Instead: c.Instead}
	if err := answer.Validate(); err != nil {
		return host.Misuse{Err: err}
	}
	secret, err := c.readToken()
	if err != nil {
		return err
	}
	return host.Retry(func() error {
		return a.withLog(host.Edit, func(l *host.Log) error { return c.give(a, l, answer, secret) })
	})
}

// readToken returns "" if no token is given. A pipe can be read only once, so this comes before any retry.
func (c *answerCmd) readToken() (secret string, _ error) {
	if c.TokenFile == "" {
		return "", nil
	}
	if c.By != "" {
		return "", usagef("a token has its own name, so give --by or --token-file, not both")
	}
	if token.Resembles(c.TokenFile) { // the next error would print it
		return "", usagef("--token-file takes the name of a file that holds the token, and not the token itself")
	}
	text, err := textfile.Read(c.TokenFile, maxToken)
	if err != nil {
		return "", usagef("--token-file: %w", err)
	}
	if secret = strings.TrimSpace(string(text)); secret == "" {
		return "", usagef("--token-file: %s is empty", c.TokenFile)
	}
	return secret, nil
}

// approver returns the token that has this secret, if the server would let it give this answer.
func (a *app) approver(l *host.Log, eng *engine.Engine, secret string, answer negotiation.Answer) (token.Token, error) {
	settings, err := l.Settings()
	if err != nil {
		return token.Token{}, err
	}
	t, err := token.Check(a.ctx, settings, secret)
	switch {
	case err != nil:
	case t.Role != string(httpapi.Approver):
		err = fmt.Errorf("only an approver answers, and the token %q has the role %s", t.Name, t.Role)
	case t.Tenant != "" && !strings.HasPrefix(string(a.Session), t.Tenant+"/"):
		err = fmt.Errorf("the token %q is for the tenant %q, and the request is of session %q", t.Name, t.Tenant, a.Session)
	case t.Unconfirmed(eng.Restore().Settings) && (answer.Decision.Approves() || answer.Instead != ""):
		err = fmt.Errorf("the log was restored, so the token %q can only refuse until it is confirmed: %s", t.Name, a.command("", "token", "confirm", "NAME"))
	}
	return t, err
}

func (c *answerCmd) give(a *app, l *host.Log, answer negotiation.Answer, secret string) error {
	eng, err := l.Engine(a.ctx)
	if err != nil {
		return err
	}
	f, err := l.Request(a.ctx, c.Request)
	if err != nil {
		return err
	}
	if a.Session != "" && a.Session != f.Session() {
		return fmt.Errorf("request %s is of session %q, not %q", c.Request, f.Session(), a.Session)
	}
	a.Session = f.Session()
	var who token.Token
	if secret != "" {
		if who, err = a.approver(l, eng, secret, answer); err != nil {
			return err
		}
		answer.By = who.Name
	}
	outcome, err := eng.Answer(a.ctx, c.Request, answer, who.Groups...)
	if errors.Is(err, engine.ErrInvalid) {
		return host.Misuse{Err: err}
	} else if errors.Is(err, engine.ErrChanged) {
		return errors.Join(err, a.showRequestNow(eng, c.Request))
	} else if err != nil {
		return err
	} else if outcome.Class == "" { // more people must say yes
		return a.showRequestNow(eng, c.Request)
	}
	// The answer is durable, and may have made the host exit. If this read fails,
	// the event has the request's position instead of the answer's.
	if settled, err := l.Request(a.ctx, c.Request); err == nil {
		f = settled
	}
	a.report(event.At(f.Session(), f.Seq(), f.Time()).Settled(c.Request, outcome), "request %s: %s", c.Request, outcome)
	if outcome.Limit != "" {
		return fmt.Errorf("nothing was granted, since %s; make room with %s", outcome.Limit, a.command(a.Session, "boundary", "--revoke", "PATH"))
	}
	if outcome.Class == negotiation.Conflicted {
		return errors.New("nothing was granted: the request is in conflict with a deny entry or the host's policy")
	}
	if answer.Instead != "" {
		return a.showChange(eng, c.Request)
	}
	a.adviseOn(a.out, eng)
	return nil
}

func (a *app) showRequestNow(eng *engine.Engine, id requestlog.RequestID) error {
	r, err := eng.Request(a.ctx, id)
	if err != nil {
		return err
	}
	return a.showRequest(r)
}

// showChange says what came of the call that a person wants instead. It may need more people, or be forbidden.
func (a *app) showChange(eng *engine.Engine, refused requestlog.RequestID) error {
	r, err := eng.Request(a.ctx, refused)
	if err != nil {
		return err
	}
	changed, err := eng.Call(a.ctx, r.ChangedTo)
	switch {
	case err != nil:
		return fmt.Errorf("the call is refused, but the changed one has no yes: %w", err)
	case changed.State == negotiation.CallForbidden || changed.Request == "":
		return fmt.Errorf("the call is refused, but the changed one is %s%s", changed.State, note(len(changed.Rules) > 0, ", by "+quoted(changed.Rules)))
	}
	return a.showRequestNow(eng, changed.Request)
}
