package toolruntime

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

// system tells the model how things stand. It is built afresh for each step.
func (rt *Runtime) system(v engine.View) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	if rt.config.Instructions != "" {
		line("%s\n", rt.config.Instructions)
	}
	if workspace := rt.segment.Workspace(); workspace != "" {
		line("The workspace is %s, and relative paths start there.", oneLine(workspace))
	}
	if v.Boundary.Negotiable() {
		line("Your tools run inside a boundary. It allows: %s.", v.Boundary.For(negotiation.Expansion{}).Allow)
		for _, once := range v.Boundary.Once {
			line("It allows, for one call only: %s.", once)
		}
	} else {
		line("The boundary is %s, so there is nothing to ask for.", v.Boundary.Mode)
	}
	if !v.Boundary.Deny.IsZero() {
		line("Whatever else is allowed, these are forbidden and cannot be asked for: %s.", v.Boundary.Deny)
	}
	if v.Denial != nil {
		line("The user denied the request for: %s. Negotiation is closed for this turn. "+
			"Do not ask again, and do not try another way round it. What the boundary allows still works.", v.Denial.About)
	}
	if v.MayAsk() && !rt.config.NoRequests {
		line("If the task needs more, ask for it with %s.", requestTool)
	}
	if v.Final {
		line("This is your last step, and you have no tools. Tell the user what you did, what you could not do, and what you would need.")
	}
	return b.String()
}

// oneLine quotes a path that could add a line of its own to the system text.
func oneLine(path string) string {
	if strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(path)
	}
	return path
}
