// Package mcp gives a segment the tools of MCP servers that speak over standard
// input and output. Each server runs in the sandbox, under the live boundary.
//
//	servers, err := mcp.Load("mcp.json", warn)
//	pool, err := mcp.NewPool(mcp.Config{Engine: eng, Sandbox: box, Servers: servers})
//	defer pool.Close()
//
//	config, err = pool.Mount(ctx, seg, config) // for each segment
//	rt, err := toolruntime.New(seg, config)
//
// The host has these duties:
//
//  1. Let the session's boundary read the server's program; see [StartError].
//  2. Give the config its variables before [Pool.Mount].
//  3. Add [Pool.Names] to the tools of a continuation, if it lists any.
package mcp
