package codemode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/turnstate/turnstate/internal/sys/jsvm"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

const description = "Run JavaScript that calls the other tools, to loop over or sift their results without reading them all. " +
	"`await tools.NAME({...})` gives what a direct call would, {ok, result} or {ok, error}, and does not throw; " +
	"Promise.all runs calls at once. You see only what the code returns or throws: console.log is dropped. " +
	"There are no modules, timers, files or network but through the tools. Limits: %d MiB, %v of its own time, %d calls."

type arguments struct {
	Code string `json:"code" jsonschema:"the body of an async function"`
}

// Tool returns the tool "run_code". Its scripts run in box with nothing granted,
// whatever the session's boundary. If box confines nothing, they run in the best
// sandbox that the machine has. If it has none they run in an ordinary process,
// where JavaScript can still reach nothing but the tools.
//
// With a box that [sandbox.New] did not make, every call fails.
func Tool(box *sandbox.Sandbox) toolruntime.Tool { return tool(box, maxTime) }

// inScript marks the context of a script's calls.
type inScript struct{}

func tool(box *sandbox.Sandbox, limit time.Duration) toolruntime.Tool {
	best := sync.OnceValue(func() *sandbox.Sandbox { return tightest(box) })
	return toolruntime.Func[arguments, json.RawMessage]{
		Name:        "run_code",
		Description: fmt.Sprintf(description, jsvm.MaxMemory>>20, limit, maxCalls),
		Effect:      requestlog.Delegates,
		Run: func(ctx context.Context, call *toolruntime.Call, args arguments) (json.RawMessage, error) {
			switch {
			case ctx.Value(inScript{}) != nil: // each would have limits of its own
				return nil, errors.New("a script cannot run another script; use a function")
			case strings.TrimSpace(args.Code) == "":
				return nil, errors.New("the code is empty")
			}
			return run(context.WithValue(ctx, inScript{}, true), best(), call, args.Code, limit)
		},
	}
}
