package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

// A StartError says that a server did not start.
type StartError struct {
	// Needs is what the server's command names outside the boundary, if anything.
	// Grant it with the Allow of an [engine.Change].
	Needs   negotiation.Expansion
	message string
}

func (e *StartError) Error() string { return e.message }

// fetchers download the program that they run.
var fetchers = []string{"npx", "pnpx", "bunx", "uvx", "pipx"}

func (l launch) failure(cause error, stderr string) error {
	e := &StartError{Needs: l.outside()}
	e.message = fmt.Sprintf("the server %q did not start: %v", l.server.Name, cause)
	if stderr != "" {
		e.message += "\nit wrote: " + stderr
	}
	e.message = l.variables.Mask(e.message)
	if !e.Needs.IsZero() {
		e.message += fmt.Sprintf("\nits files lie outside the boundary; allow: %s", e.Needs)
	}
	if name := path.Base(l.server.Command); slices.Contains(fetchers, name) && l.command.Boundary.Negotiable() {
		e.message += fmt.Sprintf("\n%s needs its package registry, which a boundary lacks by default; allow that host, or install the server first and name its own program", name)
	}
	return e
}

// outside returns the grants that would let the process see its program, the
// program's interpreter, and the files that its arguments name.
func (l launch) outside() (needs negotiation.Expansion) {
	c := l.command
	names := append([]string{c.Dir}, c.Args[1:]...)
	if program, err := exec.LookPath(c.Args[0]); err == nil {
		names = append(names, program, interpreter(program))
	}
	for _, name := range names {
		name, err := paths.Absolute(c.Dir, name)
		if err != nil {
			continue
		}
		target, targetErr := paths.Resolve("", name)
		folder, folderErr := paths.Resolve("", path.Dir(name))
		if _, err := os.Stat(target); errors.Join(err, targetErr, folderErr) != nil {
			continue
		}
		for _, file := range []string{target, path.Join(folder, path.Base(name))} { // a link is needed as well
			need := negotiation.Expansion{Paths: []negotiation.Entry{{Path: file, Access: negotiation.Read, Scope: negotiation.Exact}}}
			if verdict, _ := c.Boundary.Judge(need); verdict == negotiation.Askable {
				needs = needs.With(installation(file))
			}
		}
	}
	return needs
}

// interpreter returns the program that a script's first line names, if any.
func interpreter(script string) string {
	f, err := os.Open(script)
	if err != nil {
		return script
	}
	defer f.Close()
	head := make([]byte, 256) // as much as the kernel reads
	n, _ := f.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	for _, word := range strings.Fields(line) {
		if !isScript || path.Base(word) == "env" {
			continue
		}
		if program, err := exec.LookPath(word); err == nil {
			return program
		}
	}
	return script
}

// installation guesses the folder that a file needs around it. It is never the
// home folder, nor one above it or at the top.
func installation(file string) negotiation.Expansion {
	folders := []string{path.Dir(file)}
	if before, _, found := strings.Cut(file, "/node_modules/"); found {
		folders = []string{before + "/node_modules"}
	} else if paths.IsDir(file) {
		folders = []string{file}
	} else if prefix := path.Dir(folders[0]); path.Base(folders[0]) == "bin" && !strings.HasSuffix(prefix, "/.local") {
		folders = []string{prefix, folders[0]}
	}
	home, _ := paths.Resolve("", "~")
	for _, folder := range folders {
		if path.Dir(folder) != "/" && !(negotiation.Entry{Path: home}).Within(folder) {
			return negotiation.Expansion{Paths: []negotiation.Entry{{Path: folder, Access: negotiation.Read, Scope: negotiation.Subtree}}}
		}
	}
	if paths.IsDir(file) {
		return negotiation.Expansion{}
	}
	return negotiation.Expansion{Paths: []negotiation.Entry{{Path: file, Access: negotiation.Read, Scope: negotiation.Exact}}}
}

// A tail keeps the last lines of a stream. It keeps only whole lines, since half
// a secret could not be masked.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if len(t.kept) > keptStderr {
		t.kept, t.cut = append(t.kept[:0], t.kept[len(t.kept)-keptStderr:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	text := t.kept
	if t.cut {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return strings.ToValidUTF8(string(bytes.TrimSpace(text)), "\uFFFD")
}
