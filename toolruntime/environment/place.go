package environment

import (
	"context"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/toolruntime"
)

// A Place is a segment that was admitted, with what belongs to it.
type Place struct {
	Segment *engine.Segment
	// Environment is the one that it runs in. It is empty in a plain workspace,
	// and in a turn that can only choose.
	Environment ID

	host      *Host
	admission admission
	variables toolruntime.Variables
}

const chooseFirst = "No sandbox is chosen, so this turn cannot touch a file or run a command. " +
	"Find one with " + listTool + " and choose it with " + switchTool + "; the next turn runs there."

// Configure returns config with the segment's variables and, on a host with
// environments, the three tools that choose one. A turn that has no usable
// choice gets only those.
func (p *Place) Configure(config toolruntime.Config) toolruntime.Config {
	config.Variables = p.variables
	if !p.admission.retained() {
		return config
	}
	choosing := p.tools(toolruntime.Names(config.Tools))
	if p.admission.Choosing {
		config.Tools, config.NoRequests = nil, true
		config.Instructions = strings.TrimSpace(config.Instructions + "\n\n" + chooseFirst)
	}
	config.Tools = slices.Concat(config.Tools, choosing)
	return config
}

// A Result is the runtime's, with the user's choice as it stands after the turn.
type Result struct {
	toolruntime.Result
	Choice Choice
}

// Conclude adds the stored choice to the segment's result, even if ctx is
// cancelled. If the choice cannot be read, the rest of the result still holds.
func (p *Place) Conclude(ctx context.Context, r toolruntime.Result) (Result, error) {
	u, err := p.host.user(p.admission.who()).get(context.WithoutCancel(ctx))
	return Result{r, Choice{u.Chosen, u.Revision}}, err
}
