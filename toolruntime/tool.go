package toolruntime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// ErrOutcomeUnknown in a tool's error tells the model that the call may have
// taken effect all the same.
var ErrOutcomeUnknown = errors.New("it is unknown whether the call took effect")

// A Tool is something that a model can call. [Func] makes one.
type Tool interface {
	name() string
	build() (*tool, error)
}

// A Func is a [Tool] whose arguments are an A and whose result is an R. Both
// travel as JSON.
type Func[A, R any] struct {
	Name        string
	Description string
	// Effect is what a call can change. The zero value is that it has effects.
	Effect requestlog.Effect
	// NeedsApproval makes each call wait until a person has approved its
	// arguments, in every mode. Such a tool cannot be called from a script.
	NeedsApproval bool
	// Needs, if set, says what a call needs of the boundary. It must change
	// nothing. Its error is shown to the model as invalid arguments.
	Needs func(workspace string, args A) (negotiation.Expansion, error)
	// Run is called only once the need is covered. Its error is shown to the
	// model. It should return when ctx ends.
	Run func(ctx context.Context, call *Call, args A) (R, error)
	// Schema, if set, is shown in the place of the one derived from A, and the
	// tool checks its own arguments. In a derived schema a field is required
	// unless its json tag says omitempty or omitzero, and its jsonschema tag
	// describes it.
	Schema json.RawMessage
}

// A tool is a Tool with its types erased.
type tool struct {
	Spec
	effect        requestlog.Effect
	needsApproval bool
	// bind reads a call's arguments.
	bind func(workspace string, args []byte) (binding, error)
}

// A binding is a call whose arguments have been read.
type binding struct {
	need negotiation.Expansion
	run  func(context.Context, *Call) (envelope, error)
}

// toolName is what providers accept.
var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (f Func[A, R]) name() string { return f.Name }

func (f Func[A, R]) build() (*tool, error) {
	if !toolName.MatchString(f.Name) {
		return nil, fmt.Errorf("the tool name %q must be 1 to 64 letters, digits, _ or -", f.Name)
	}
	if f.Run == nil {
		return nil, fmt.Errorf("the tool %q has no Run", f.Name)
	}
	s := &schema{text: f.Schema}
	if f.Schema == nil {
		var err error
		if s, err = schemaOf[A](); err != nil {
			return nil, fmt.Errorf("the arguments of the tool %q: %w", f.Name, err)
		}
	}
	bind := func(workspace string, raw []byte) (b binding, err error) {
		args, err := decodeArgs[A](s, raw)
		if err == nil && f.Needs != nil {
			b.need, err = f.Needs(workspace, args)
		}
		b.run = func(ctx context.Context, call *Call) (envelope, error) {
			value, err := f.Run(ctx, call, args)
			return succeeded(value), err
		}
		return b, err
	}
	spec := Spec{Name: f.Name, Description: f.Description, Schema: s.text}
	return &tool{Spec: spec, effect: f.Effect, needsApproval: f.NeedsApproval, bind: bind}, nil
}

// Names returns the names that a runtime with these tools registers, for
// [engine.Continuation.Tools].
func Names(tools []Tool) []string {
	names := []string{requestTool}
	for _, t := range tools {
		if t != nil { // for New to refuse
			names = append(names, t.name())
		}
	}
	return names
}
