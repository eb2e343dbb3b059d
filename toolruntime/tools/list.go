package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

type listArgs struct {
	Path  string `json:"path"`
	After string `json:"after,omitempty" jsonschema:"list only the names that sort after this one, such as an earlier result's next_after"`
}

type listResult struct {
	Entries   []entry `json:"entries"`
	NextAfter string  `json:"next_after,omitempty"`
	Note      string  `json:"note,omitempty"`
}

type entry struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func listDir() toolruntime.Tool {
	return toolruntime.Func[listArgs, listResult]{
		Name:        "list_dir",
		Description: "List a folder by name. The result is {entries: [{name, type}]}, where type is file, dir, link or other, with next_after if the list goes on.",
		Effect:      requestlog.ReadOnly,
		Needs: func(workspace string, a listArgs) (negotiation.Expansion, error) {
			x, err := need(workspace, a.Path, negotiation.Read)
			if err == nil {
				x.Paths[0].Scope = negotiation.Subtree
			}
			return x, err
		},
		Run: func(_ context.Context, call *toolruntime.Call, a listArgs) (listResult, error) {
			r, err := list(call.Boundary, target(call), a.After)
			return r, advise(err)
		},
	}
}

func list(b negotiation.Boundary, path, after string) (listResult, error) {
	r := listResult{Entries: []entry{}}
	dir, err := safeopen.OpenDir(path, nil)
	if err != nil {
		return r, err
	}
	defer dir.Close()
	f, err := dir.List()
	if err != nil {
		return r, err
	}
	defer f.Close()
	all, err := f.ReadDir(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return r, err
	}
	if len(all) > maxEntries {
		r.Note = fmt.Sprintf("The folder is over the limit of %d entries, so some are never listed. ", maxEntries)
	}
	slices.SortFunc(all, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	size := 0
	for _, e := range all {
		if e.Name() <= after || !b.Permits(dir.Path(e.Name()), negotiation.Read) {
			continue
		}
		size += entryOverhead
		for _, c := range e.Name() {
			size += escapedLen(c)
		}
		if size > maxPage {
			r.NextAfter = r.Entries[len(r.Entries)-1].Name
			r.Note += "Stopped early. For more, call again with after set to next_after."
			break
		}
		r.Entries = append(r.Entries, entry{e.Name(), typeOf(e.Type())})
	}
	return r, nil
}

func typeOf(mode fs.FileMode) string {
	switch mode {
	case 0:
		return "file"
	case fs.ModeDir:
		return "dir"
	case fs.ModeSymlink:
		return "link"
	}
	return "other"
}
