package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// Files returns read_file, write_file, edit_file and list_dir.
func Files() []toolruntime.Tool {
	return []toolruntime.Tool{readFile(), writeFile(), editFile(), listDir()}
}

// need returns the least that gives this access to one path, which comes first in it.
func need(workspace, name string, access negotiation.Access) (negotiation.Expansion, error) {
	resolved, links, err := paths.Follow(workspace, name)
	if err != nil {
		return negotiation.Expansion{}, err
	}
	x := negotiation.Expansion{Paths: []negotiation.Entry{{Path: resolved, Access: access, Scope: negotiation.Exact}}, Links: links}
	if paths.IsDir(resolved) {
		x.Paths[0].Scope = negotiation.Subtree
	}
	return x, x.Validate()
}

// needToCreate is the need to write a file, and its folder if that is missing. As
// for a command, the right to a folder includes making those above it.
func needToCreate(workspace, name string) (negotiation.Expansion, error) {
	if strings.HasSuffix(name, "/") {
		return negotiation.Expansion{}, errors.New("the path ends in a slash, so it names no file")
	}
	x, err := need(workspace, name, negotiation.Write)
	if err != nil {
		return x, err
	}
	folder, _ := safeopen.Split(x.Paths[0].Path)
	if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
		x.Paths = append(x.Paths, negotiation.Entry{Path: folder, Access: negotiation.Write, Scope: negotiation.Subtree})
	}
	return x, nil
}

// target returns the path that was judged, the only one that a tool may use.
func target(call *toolruntime.Call) string { return call.Need.Paths[0].Path }

// advise adds to an error of the system what the model can do next.
func advise(err error) error {
	for _, a := range []struct {
		cause  error
		advice string
	}{
		{fs.ErrNotExist, "Check the path with list_dir."},
		{fs.ErrPermission, "That is the system's own refusal, which a wider boundary would not lift."},
		{safeopen.ErrLink, "It changed after it was checked; make the call again."},
		{safeopen.ErrFolder, "Name a file; list_dir shows those in it."},
		{safeopen.ErrNotFolder, "Check the path, and use read_file for a file."},
		{safeopen.ErrSpecial, "The file tools do not open pipes, sockets or devices."},
		{safeopen.ErrProcess, "No boundary opens that to the file tools; do without it."},
	} {
		if errors.Is(err, a.cause) {
			return fmt.Errorf("%w. %s", err, a.advice)
		}
	}
	return err
}
