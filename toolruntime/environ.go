package toolruntime

import (
	"os"
	"slices"
	"strings"
)

// inherited names the host's variables that a process may see, besides LC_*.
var inherited = []string{"PATH", "HOME", "LANG", "TERM", "TZ"}

// Environ returns the complete environment for a process that the call starts.
// No other variable of the host's may reach one.
func (c *Call) Environ() []string {
	var env []string
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_") {
			env = append(env, pair)
		}
	}
	return append(env, "TMPDIR="+c.runtime.segment.TempDir())
}
