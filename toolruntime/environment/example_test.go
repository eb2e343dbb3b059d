package environment_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/environment"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A user has two environments, and the agent switches from one to the other.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	settings, err := environment.File(filepath.Join(dir, "agent.db"))
	check(err)
	host := &environment.Host{Settings: settings, Provider: environment.Local(settings, filepath.Join(dir, "environments"))}
	eng, err := engine.Open(ctx, filepath.Join(dir, "agent.db"), engine.Config{Admit: host.Admit})
	check(err)
	defer eng.Close()

	alice := environment.Identity{Tenant: "acme", User: "alice"}
	dev, err := host.Create(ctx, alice, "dev", "ticket-41")
	check(err)
	prod, err := host.Create(ctx, alice, "prod", "ticket-42")
	check(err)
	names := map[environment.ID]string{dev.ID: dev.Name, prod.ID: prod.Name}

	model := toolruntime.ModelFunc(func(_ context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
		var part toolruntime.Part = toolruntime.Text("Done.")
		if p.Messages[len(p.Messages)-1].Text() == "Use prod" {
			part = toolruntime.ToolCall{ID: "1", Tool: "meta_sandbox_switch", Args: fmt.Appendf(nil, `{"id":%q}`, prod.ID)}
		}
		return toolruntime.Message{Role: toolruntime.RoleAssistant, Parts: []toolruntime.Part{part}}, nil
	})
	for _, input := range []string{"Use prod", "Deploy"} {
		caller := environment.Caller{Identity: alice, Environment: dev.ID}
		place, err := host.Begin(ctx, eng, caller, engine.Turn{Session: "chat-7", Input: input})
		check(err)
		rt, err := toolruntime.New(place.Segment, place.Configure(toolruntime.Config{Tools: tools.Files()}))
		check(err)
		res, err := rt.Run(ctx, model)
		check(err)
		result, err := place.Conclude(ctx, res)
		check(err)
		fmt.Printf("%s in %s; next in %s\n", result.Status, names[place.Environment], names[result.Choice.Environment])
	}
	// Output:
	// completed in dev; next in prod
	// completed in prod; next in prod
}
