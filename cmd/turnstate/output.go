package main

import (
	"fmt"
	"strings"

	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/upkeep"
)

// report prints what a command did: value as JSON for a script, or words for a person.
func (a *app) report(value any, format string, args ...any) {
	if a.JSON {
		a.out.JSON(value)
	} else {
		a.out.Linef(format, args...)
	}
}

func (a *app) warning(message string) {
	if turn, _, retried := strings.Cut(message, " is a retry, so it grants nothing"); retried { // the engine knows no flags
		message = fmt.Sprintf("%s has begun before, and a retry grants nothing: the --allow flags, and a looser --sandbox, are not applied; to grant more: %s",
			turn, a.command(a.Session, "boundary", "--allow-read", "PATH"))
	}
	a.err.Line(display.Warn.F("warning: "), display.Plain.F("%s", message))
}

func (a *app) warn(format string, args ...any) { a.warning(fmt.Sprintf(format, args...)) }

// note returns text if it applies.
func note(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

func plural(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, note(n != 1, "s")) }

func inWords(c upkeep.Count) string {
	return plural(c.Records, "record") + " of " + plural(c.Sessions, "session")
}
