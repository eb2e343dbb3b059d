// Package environment says where a turn runs, and with which variables. It
// proves that before any work starts, or refuses. A host with one workspace and
// no saved variables does not need it.
//
//	settings, err := environment.File("agent.db")
//	host := &environment.Host{Settings: settings, Provider: environment.Local(settings, dir)}
//	eng, err := engine.Open(ctx, "agent.db", engine.Config{Admit: host.Admit})
//
//	place, err := host.Begin(ctx, eng, caller, engine.Turn{Session: "chat-7", Input: prompt})
//	rt, err := toolruntime.New(place.Segment, place.Configure(toolruntime.Config{Tools: tools.Files()}))
//	res, err := rt.Run(ctx, model)
//	result, err := place.Conclude(ctx, res) // result.Choice is where the next turn runs
//
// The host has these duties:
//
//  1. Take each [Identity] from its own authentication, never from a tool.
//  2. Give [Host.Admit] to the engine.
//  3. Begin and continue turns through [Host.Begin] and [Host.Continue].
//  4. Pass each runtime's config through [Place.Configure].
package environment
