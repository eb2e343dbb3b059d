package environment

import (
	"context"
	"errors"

	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

const (
	listTool   = "meta_sandbox_list"
	activeTool = "meta_sandbox_active"
	switchTool = "meta_sandbox_switch"
)

type listResult struct {
	Sandboxes []Environment `json:"sandboxes"`
}

type activeResult struct {
	State   string      `json:"state"`
	Sandbox Environment `json:"sandbox,omitzero"`
	Tools   []string    `json:"tools,omitempty"`
	// ThisTurn differs from the choice after a switch.
	ThisTurn ID `json:"this_turn,omitempty"`
}

type switchArgs struct {
	ID ID `json:"id" jsonschema:"of a usable sandbox, as meta_sandbox_list gives it"`
}

type switchResult struct {
	ID   ID     `json:"id"`
	Note string `json:"note"`
}

var (
	errDenied   = forbidden("the user has denied a request in this turn, so the sandbox stays as it is")
	errWritable = forbidden("this turn's sandbox is read-only, and only the user can choose a writable one")
)

// tools returns the tools that list, show and switch environments, given the
// names of the host's own.
func (p *Place) tools(offered []string) []toolruntime.Tool {
	return []toolruntime.Tool{
		toolruntime.Func[struct{}, listResult]{
			Name: listTool, Effect: requestlog.ReadOnly,
			Description: "List the user's sandboxes, and what can be done in each.",
			Run: func(ctx context.Context, _ *toolruntime.Call, _ struct{}) (listResult, error) {
				list, _, err := p.host.Environments(ctx, p.admission.who())
				return listResult{list}, forModel(err)
			},
		},
		toolruntime.Func[struct{}, activeResult]{
			Name: activeTool, Effect: requestlog.ReadOnly,
			Description: "Say which sandbox is chosen for the user's next turn, and its tools. The state is usable, unusable or unset.",
			Run: func(ctx context.Context, _ *toolruntime.Call, _ struct{}) (activeResult, error) {
				r, err := p.active(ctx, offered)
				return r, forModel(err)
			},
		},
		toolruntime.Func[switchArgs, switchResult]{
			Name:        switchTool,
			Description: "Choose the sandbox for the user's next turn and those after it. This turn stays where it is.",
			Run: func(ctx context.Context, _ *toolruntime.Call, args switchArgs) (switchResult, error) {
				if err := args.ID.validate(); err != nil {
					return switchResult{}, err
				}
				return switchResult{args.ID, "The next turn runs there. This one stays where it is."}, forModel(p.switchTo(ctx, args.ID))
			},
		},
	}
}

func (p *Place) active(ctx context.Context, offered []string) (activeResult, error) {
	who, r := p.admission.who(), activeResult{State: "unset", ThisTurn: p.Environment}
	u, err := p.host.user(who).get(ctx)
	if err != nil || u.Chosen == "" {
		return r, err
	}
	r.State = "unusable"
	r.Sandbox, err = p.host.describe(ctx, who, u, u.Chosen)
	if r.Sandbox.Usable {
		r.State, r.Tools = "usable", offered
	}
	return r, err
}

func (p *Place) switchTo(ctx context.Context, id ID) error {
	_, err := p.host.choose(ctx, p.admission.who(), id, func(u storedUser) error {
		switch view, err := p.Segment.View(ctx); {
		case err != nil:
			return err
		case view.Denial != nil:
			return errDenied
		case p.admission.ReadOnly && u.Grants[id] == ReadWrite && !p.host.SwitchToWritable:
			return errWritable
		}
		return nil
	})
	return err
}

// forModel keeps our own refusals, and drops the errors of a store or a provider,
// which may hold an address or a token.
func forModel(err error) error {
	if u, ok := errors.AsType[*unusable](err); ok {
		return u
	}
	switch {
	case err == nil, errors.Is(err, errDenied), errors.Is(err, errWritable):
		return err
	case errors.Is(err, ErrChanged):
		return errors.New("nothing was stored, because someone else kept changing the choice; see " + activeTool)
	}
	return errors.New("the host's settings or its provider of sandboxes failed, so nothing is confirmed; tell the user")
}
