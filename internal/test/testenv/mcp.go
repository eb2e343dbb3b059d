package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// MCPServers returns the node_modules folder that holds the real MCP servers.
func MCPServers(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("TURNSTATE_TEST_MCP")
	if dir == "" {
		Skip(t, "the real MCP servers are not installed; run .ci/mcp DIR, and set TURNSTATE_TEST_MCP to DIR")
	}
	modules, err := filepath.EvalSymlinks(filepath.Join(dir, "node_modules"))
	if err != nil {
		t.Fatal(err)
	}
	return modules
}
