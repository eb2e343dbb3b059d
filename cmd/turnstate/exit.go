package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/timeline"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// An exitCode, as an error, ends the program with nothing more to say.
type exitCode int

const (
	exitOK         exitCode = 0
	exitFailed     exitCode = 1
	exitUsage      exitCode = 2
	exitHandoff    exitCode = 3
	exitCorrection exitCode = 4
	exitSuspended  exitCode = 5
	exitParked     exitCode = 6
	exitDamaged    exitCode = 7
	exitPaused     exitCode = 8
	exitBusy       exitCode = 9
	exitStopped    exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func exitOf(status negotiation.Status) exitCode {
	switch status {
	case negotiation.Completed:
		return exitOK
	case negotiation.PermissionHandoff:
		return exitHandoff
	case negotiation.NeedsCorrection:
		return exitCorrection
	case negotiation.Suspended:
		return exitSuspended
	case negotiation.Paused:
		return exitPaused
	case negotiation.Stopped:
		return exitStopped
	default:
		return exitFailed
	}
}

// A usageError is a fault in the command line itself.
type usageError struct {
	error
	command string
}

func usagef(format string, args ...any) error { return usageError{error: fmt.Errorf(format, args...)} }

// fail reports err, if there is anything to report, and returns the exit code.
func (a *app) fail(err error) exitCode {
	if code, silent := errors.AsType[exitCode](err); silent || err == nil {
		return code
	}
	if p := parkOf(err); p != nil && a.JSON {
		a.out.JSON(timeline.At(a.Session, 0, time.Now()).Park(p))
	}
	message := err.Error()
	for _, arg := range os.Args { // the parser quotes what it does not expect
		if _, url, _ := strings.Cut(arg, "postgres"); isURL("postgres" + url) {
			message = strings.ReplaceAll(message, "postgres"+url, location("postgres"+url).String())
		}
	}
	for line := range strings.SplitSeq(message, "\n") {
		a.err.Line(display.Bad.F("turnstate: "), display.Plain.F("%s", strings.TrimLeft(line, "\t")))
	}
	code, hints := a.classify(err)
	for _, hint := range hints {
		a.err.Line(display.Faint.F("hint: "), display.Plain.F("%s", hint))
	}
	return code
}

// parkOf also names a fault that was found in the file, below any one turn.
func parkOf(err error) *lineage.Parked {
	if p, ok := errors.AsType[*lineage.Parked](err); ok {
		return p
	}
	for sentinel, reason := range map[error]lineage.Reason{
		requestlog.ErrDamaged: lineage.ChainBroken, requestlog.ErrNewer: lineage.NewerFormat, requestlog.ErrKey: lineage.KeyMismatch,
	} {
		if errors.Is(err, sentinel) {
			return &lineage.Parked{Reason: reason, Err: err}
		}
	}
	return nil
}

func (a *app) classify(err error) (_ exitCode, hints []string) {
	usage, misused := errors.AsType[usageError](err)
	p := parkOf(err)
	switch {
	case misused:
		return exitUsage, []string{fmt.Sprintf("see %q", usage.command+" --help")}
	case errors.Is(err, requestlog.ErrKey):
		return exitDamaged, []string{"give --key-file the key that the log was written with, or leave it out if there was none"}
	case errors.Is(err, requestlog.ErrNewer):
		return exitDamaged, nil
	case p != nil && p.Reason == lineage.CheckpointMissing:
		return exitDamaged, []string{"find the log that holds it; going on from an older copy could forget a denial"}
	case errors.Is(err, requestlog.ErrDamaged):
		if _, input := errors.AsType[inputError](err); input {
			return exitDamaged, nil
		}
		return exitDamaged, []string{a.damageAdvice()}
	case p != nil && p.Reason == lineage.ToolMissing:
		return exitParked, []string{"if it is an MCP server's, give its file again: " + a.command(a.Session, "resume", "--mcp", "FILE")}
	case p != nil && a.Session != "" && p.Reason != lineage.AdmissionRefused: // of which the log knows nothing
		return exitParked, []string{"for what to type next: " + a.command(a.Session, "status")}
	case p != nil:
		return exitParked, nil
	case errors.Is(err, engine.ErrEnded):
		return exitFailed, []string{"another host took the turn over, or the log was out of reach; see where it stands: " + a.command(a.Session, "status")}
	case errors.Is(err, requestlog.ErrLocked), errors.Is(err, engine.ErrBusy):
		return exitBusy, []string{"wait for it, or see what it is doing: " + a.command("", "status")}
	case errors.Is(err, requestlog.ErrNotFound) && a.Session != "":
		return exitFailed, []string{"to list the sessions and their turns: " + a.command("", "status")}
	}
	return exitFailed, a.grantAdvice(err)
}

// An inputError is about a file that was given, and not about the log.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func (a *app) damageAdvice() string {
	if isURL(a.logFlag()) {
		return "other sessions are unaffected; restore this one from a dump, or begin a new session"
	}
	return "check that this is the right file; if so, keep what still verifies: " + a.command("", "recover", "--salvage", "NEWLOG")
}
