package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A Proposal is a call that an agent wants to make in a gated turn. Calls are
// identical if their first five fields are, with Args compared as a JSON value.
type Proposal struct {
	Session requestlog.SessionID
	Turn    requestlog.TurnKey
	Tool    string
	Args    json.RawMessage // an object
	// Key says that calls are different on purpose. One never counts as a duplicate
	// of a call with another key.
	Key string

	// Run is a random id for this execution of the agent. Sending the message again,
	// or resuming a saved state, is another run. All proposals with no Run count as
	// one run, which never repeats a call.
	Run string
	// Resumes is the id of the saved run that this one was restored from.
	Resumes string
	// Heard lists the calls whose outcome the run has been given. A call that is
	// identical to one of them is a repeat: a new call, which a person must approve.
	Heard []requestlog.CallID
	// Ref is the framework's id for the tool call, and Step tells apart two uses of one
	// id in a run. Together they name one call, however often the run asks for it.
	Ref, Step string
	// Repeatable says that the tool is harmless to run again.
	Repeatable bool

	// Secrets names arguments to keep secret besides those that the rules name, by paths such
	// as "card.number". Give the same ones each time that you make the call.
	Secrets []string
	// Summary describes the call to the approver, who is also shown all of Args.
	Summary string
	// By names who asks, and Tenant whose limits count the call. Rules can read both.
	By, Tenant string
	// User, if set, must be the turn's. It is for an agent that may act for only one person.
	User string
	// NoApproval lets the call run without an answer, unless a rule or an earlier
	// proposal of it needs one. It still runs at most once. AlwaysAsk makes it need one
	// even if a rule allows it. With neither, it needs one unless a rule allows it.
	NoApproval, AlwaysAsk bool
	// Attempt, if set, also starts the call if it is allowed, in the same commit. It and
	// Lease are as for [Engine.StartCall]. Run the tool only if the call has Started set.
	Attempt string
	Lease   time.Duration
	// Reopen, if it is the round in which the call closed, begins the next round.
	Reopen int
	// ExpiresIn is how long a new request stays pending, and UseWithin how long
	// its approval lasts. Each is from a second to 30 days, and zero means 24
	// hours, or [Config.ExpiresIn] if that is set.
	ExpiresIn, UseWithin time.Duration
}

// AskCall returns how a call stands, and opens its request if it needs one. It
// never waits, it starts the call only for an Attempt, and asking again is always safe. What it
// returns is durable.
//
// It fails with [ErrInvalid] for a malformed proposal, [ErrLimit] past a limit of
// the turn, and [requestlog.ErrNotFound] if the turn was never begun.
func (e *Engine) AskCall(ctx context.Context, p Proposal) (call lineage.Call, _ error) {
	asked, err := p.announcement()
	if err != nil {
		return call, err
	}
	err = e.inTurn(ctx, p.Session, p.Turn, func(now, turn *draft) (err error) {
		if !turn.isFor(p.Turn, p.User) {
			return as(ErrInvalid, fmt.Errorf("this agent acts for %q, and turn %q was not begun for them; begin a turn of its own", p.User, p.Turn))
		}
		now.expire()
		hidden, err := turn.hideSecrets(*asked, p.Secrets)
		if err != nil {
			return err
		}
		choice := turn.Choose(&hidden)
		if call, err = turn.propose(ctx, p, asked.Args, hidden, choice); err == nil && turn != now {
			call, err = now.replayFromPast(ctx, call)
		}
		// A replay changes nothing, so it is given even when there is no room to say so.
		if err == nil && call.Replay && !choice.Replayed && now.hasRoom(-gatedReserve) == nil {
			by := asked.Asker
			by.Heard = choice.News
			now.add(&record.Replayed{Call: call.ID, Tool: call.Tool, By: p.By, Asker: by})
		}
		return err
	})
	if err != nil {
		return lineage.Call{}, err
	}
	return copyCall(call), nil
}

// GiveBack is for a worker whose proposal had an Attempt and got no reply, and who will not run the
// tool. If that proposal started the call, it records that the call did not happen, which spares a
// person the doubt. Otherwise it changes nothing.
func (e *Engine) GiveBack(ctx context.Context, p Proposal) error {
	asked, err := p.announcement()
	if err != nil {
		return err
	}
	return e.inTurn(ctx, p.Session, p.Turn, func(_, d *draft) error {
		hidden, err := d.hideSecrets(*asked, p.Secrets)
		if err != nil {
			return err
		}
		if call, _ := d.Call(d.Choose(&hidden).Call, d.at()); call.InFlight() && startedLast(call, attemptOf(call.ID, p.Attempt)) {
			d.reviewLastStart(call)
			d.add(&record.Reported{Call: call.ID, Status: negotiation.CallNotHappened})
		}
		return nil
	})
}

// announcement checks p, and returns the record that announces its call.
func (p Proposal) announcement() (*record.Asked, error) {
	args, err := compactJSON("the arguments", p.Args, maxGatedArgs)
	if err != nil {
		return nil, badArguments(err)
	}
	asked := &record.Asked{Tool: p.Tool, Args: args, Key: p.Key, Round: 1, By: p.By, Tenant: p.Tenant, Repeatable: p.Repeatable}
	asked.Asker = record.Asker{Turn: p.Turn, Run: p.Run, Resumes: p.Resumes, Ref: p.Ref, Step: p.Step, Heard: p.Heard}
	asked.Fingerprint, err = fingerprint(p.Tool, args)
	if err := errors.Join(err, require(args[0] == '{', "the arguments must be a JSON object")); err != nil {
		return nil, badArguments(err)
	}
	err = errors.Join(
		require(p.Tool != "", "the tool has no name"), require(p.Reopen >= 0, "the round to reopen is negative"),
		plainText("the tool's name", p.Tool, maxName), plainText("the call's key", p.Key, maxName),
		require(p.Run != "" || p.Resumes+p.Ref+p.Step == "" && len(p.Heard) == 0, "only a run can resume, hear or give a framework's id; name the run"),
		require(len(p.Heard) <= maxHeard, fmt.Sprintf("a run cannot have heard of more than %d calls", maxHeard)),
		plainText("the run's id", p.Run, maxName), plainText("the id of the run that it resumes", p.Resumes, maxName),
		plainText("the framework's id", p.Ref, maxRef), plainText("the step", p.Step, maxName),
		require(len(p.Secrets) <= maxNamedSecrets, fmt.Sprintf("a call cannot name more than %d secrets", maxNamedSecrets)),
		require(!p.NoApproval || !p.AlwaysAsk, "set NoApproval or AlwaysAsk, not both"),
		plainText("the attempt's id", p.Attempt, maxName), inRange("the lease", p.Lease, maxLease),
		plainText("the tenant", p.Tenant, maxName), plainText("the name", p.By, maxName), plainText("the summary", p.Summary, maxReason),
		inRange("the time to answer", p.ExpiresIn, maxWait), inRange("the time to use an approval", p.UseWithin, maxWait),
	)
	if err != nil {
		return nil, as(ErrInvalid, err)
	}
	return asked, nil
}

// callID is a function of the session, the turn key, the call and its repeat, so that
// it is the same in every run and makes a good idempotency key.
func callID(session requestlog.SessionID, a *record.Asked) requestlog.CallID {
	fields := []string{string(session), string(a.Asker.Turn), a.Key, string(a.Fingerprint[:])}
	if a.Repeat > 0 {
		fields = append(fields, strconv.FormatUint(a.Repeat, 10))
	}
	sum := digestOf("call id", fields...)
	id := uuid.UUID(sum[:len(uuid.UUID{})])
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80 // version 8, for a UUID of one's own making
	return requestlog.CallID(id.String())
}

// propose records the ask, if that is news, and returns the call as the run sees it.
// Args are as they were given, secrets and all.
func (d *draft) propose(ctx context.Context, p Proposal, args []byte, asked record.Asked, choice lineage.Choice) (lineage.Call, error) {
	asked.Call = choice.Call
	note := d.askAgain
	if choice.Call == "" {
		asked.Repeat = choice.Repeat
		asked.Call, note = callID(p.Session, &asked), d.announce
	}
	turn, _ := d.TurnOf(p.Turn)
	var masked []byte
	if len(asked.Secrets) > 0 {
		masked, p.Summary = asked.Args, d.scrubSummary(p.Summary, asked.Secrets)
	}
	if known, _ := d.Call(choice.Call, d.at()); len(known.Secrets) > 0 { // another turn's list may hide more
		masked, p.Summary = known.Args, d.scrubSummary(p.Summary, known.Facts.Secrets)
	}
	asked.Ruling = d.judge(negotiation.Subject{Tool: p.Tool, Args: args, User: turn.User, Agent: p.By, Tenant: p.Tenant}, masked)
	asked.NeedsAnswer = p.AlwaysAsk || !p.NoApproval && asked.Ruling.Then == ""
	asked.OnRule = !p.NoApproval && !asked.NeedsAnswer

	call := d.Asked(&asked, d.at())
	if turn.Status.Over() || call.State == negotiation.CallTurnOver || call.State == negotiation.CallDone {
		return call, nil
	}
	stored := asked
	stored.Asker.Heard = choice.News
	var err error
	if mayYetStart(call) || call.State == negotiation.CallClosed {
		if stored.Ruling, _, err = d.withLimits(ctx, call, asked.Ruling); err != nil {
			return call, err
		}
	}
	if err := note(p, &stored, call, choice); err != nil {
		return call, err
	}
	asked.Ruling = stored.Ruling // for a refusal that had no room
	call = d.Asked(&asked, d.at())
	if choice.Call != "" && mayYetStart(call) && d.rule(call.ID, call.Facts.Ruling, stored.Ruling) {
		if err := d.hasRoom(-gatedReserve); err != nil {
			return call, err
		}
		call = d.Asked(&asked, d.at())
	}
	attempt := attemptOf(call.ID, p.Attempt)
	if p.Attempt != "" && call.State == negotiation.CallAllowed && !slices.Contains(call.Facts.Attempts, attempt) {
		// Its own turn may know of a refusal that the asking one does not.
		if own, _ := d.Call(call.ID, d.at()); call.Turn == own.Turn || own.State == negotiation.CallAllowed {
			if _, err := d.claim(ctx, call, attempt, p.Lease); err != nil {
				return call, err
			}
			call = d.Asked(&asked, d.at())
		}
	}
	if call.State == negotiation.CallPending && call.Request == "" {
		if err := d.requestApproval(p, call); err != nil {
			return call, err
		}
		call = d.Asked(&asked, d.at())
	}
	call.Started = p.Attempt != "" && call.State == negotiation.CallRunning && startedLast(call, attempt)
	return call, nil
}

func (d *draft) announce(p Proposal, asked *record.Asked, call lineage.Call, _ lineage.Choice) error {
	if _, taken := d.Call(asked.Call, d.at()); taken {
		return as(ErrInvalid, fmt.Errorf("another call has the id %s; give this one a key", asked.Call))
	}
	turn, _ := d.TurnOf(p.Turn)
	full := errors.Join(below(turn.Calls, maxGatedCalls, "calls"), d.hasRoom(len(asked.Args)))
	if full == nil {
		d.add(asked)
	}
	if call.State == negotiation.CallDenied || call.State == negotiation.CallForbidden {
		return nil // a refusal needs no room
	}
	return full
}

func (d *draft) askAgain(p Proposal, asked *record.Asked, call lineage.Call, choice lineage.Choice) error {
	again := &record.Asked{Call: call.ID, Round: uint64(call.Round), NeedsAnswer: asked.NeedsAnswer, OnRule: asked.OnRule, By: p.By, Tenant: p.Tenant, Asker: asked.Asker}
	full := d.hasRoom(-gatedReserve)
	switch {
	case call.State == negotiation.CallClosed && p.Reopen == call.Round:
		again.Round, full = again.Round+1, d.hasRoom(0)
	case asked.NeedsAnswer && !call.Facts.NeedsAnswer && len(call.Facts.Attempts) == 0:
	case asked.OnRule && !call.Facts.OnRule && len(call.Facts.Attempts) == 0:
	case choice.Noted:
		return nil
	}
	if len(call.Facts.Attempts) > 0 {
		again.NeedsAnswer, again.OnRule = false, false // too late for this start, and any other needs an answer anyway
	}
	if full == nil {
		d.add(again)
	}
	if call.State == negotiation.CallDenied || call.State == negotiation.CallForbidden {
		return nil
	}
	return full
}

func (d *draft) requestApproval(p Proposal, call lineage.Call) error {
	turn, _ := d.TurnOf(p.Turn)
	pending := slices.DeleteFunc(d.Pending(), func(r *lineage.Request) bool { return !slices.Contains(turn.Open, r.Call) })
	if err := below(len(pending), maxGatedPending, "pending requests"); err != nil {
		return err
	}
	wait := cmp.Or(d.session.engine.config.ExpiresIn, defaultWait)
	d.add(&record.Requested{
		Request: newID[requestlog.RequestID](), Call: call.ID, Question: callQuestion(call.Tool, call.Args), Summary: p.Summary,
		Fingerprint: call.Facts.Fingerprint, Deadline: d.after(cmp.Or(p.ExpiresIn, wait)), UseWithin: cmp.Or(p.UseWithin, wait),
		AfterRestore: d.MayBeForgotten(call.ID, p.Turn, d.at()),
		Duplicates:   d.Duplicated(call, d.now),
		Always:       p.AlwaysAsk,
	})
	return nil
}

// replayFromPast brings up to date what a turn that is long over says of a call.
func (d *draft) replayFromPast(ctx context.Context, call lineage.Call) (lineage.Call, error) {
	latest, err := d.latest(ctx, call)
	if err != nil || !call.Replay {
		return latest, err
	}
	return lineage.ReplayedLate(call, latest), nil
}

func below(count, limit int, what string) error {
	if count >= limit {
		return fmt.Errorf("%w: it may have %d %s", ErrLimit, limit, what)
	}
	return nil
}

func (d *draft) hasRoom(more int) error {
	if d.Size()+more > maxGatedBytes {
		return fmt.Errorf("%w: it may store %d bytes, with the turns whose open calls it carries on", ErrLimit, maxGatedBytes)
	}
	return nil
}
