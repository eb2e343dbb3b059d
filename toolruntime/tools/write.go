package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/turnstate/turnstate/internal/sys/gitrepo"
	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old" jsonschema:"text that is in the file exactly once"`
	New  string `json:"new" jsonschema:"what to put in its place"`
}

type writeResult struct {
	Size int `json:"size"`
}

func writeFile() toolruntime.Tool {
	return toolruntime.Func[writeArgs, writeResult]{
		Name:        "write_file",
		Description: "Create a file, with any missing folders above it, or replace all of its content.",
		Needs: func(workspace string, a writeArgs) (negotiation.Expansion, error) {
			return needToCreate(workspace, a.Path)
		},
		Run: func(_ context.Context, call *toolruntime.Call, a writeArgs) (writeResult, error) {
			return writeResult{len(a.Content)}, advise(write(call.Boundary, call.Workspace(), target(call), []byte(a.Content)))
		},
	}
}

func editFile() toolruntime.Tool {
	return toolruntime.Func[editArgs, writeResult]{
		Name:        "edit_file",
		Description: "Replace one piece of a file's text.",
		Needs: func(workspace string, a editArgs) (negotiation.Expansion, error) {
			if a.Old == "" {
				return negotiation.Expansion{}, errors.New("old is empty; to write a whole file, use write_file")
			}
			return need(workspace, a.Path, negotiation.Write)
		},
		Run: func(_ context.Context, call *toolruntime.Call, a editArgs) (writeResult, error) {
			size, err := edit(call.Boundary, call.Workspace(), target(call), a.Old, a.New)
			return writeResult{size}, advise(err)
		},
	}
}

func write(b negotiation.Boundary, workspace, path string, content []byte) error {
	b, err := gitrepo.CheckWrite(b, workspace, path)
	if err != nil {
		return err
	}
	defer lock(path)()
	folder, name := safeopen.Split(path)
	dir, err := safeopen.OpenDir(folder, func(missing string) bool {
		// A workspace that has gone is not made again.
		return b.Permits(folder, negotiation.Write) && missing != workspace
	})
	if err != nil {
		return err
	}
	defer dir.Close()
	f, info, err := open(b, dir, name, negotiation.Write)
	if errors.Is(err, fs.ErrNotExist) {
		return create(dir, name, content)
	} else if err != nil {
		return err
	}
	defer f.Close()
	return replace(b, dir, name, f, info, content)
}

func edit(b negotiation.Boundary, workspace, path, old, with string) (size int, err error) {
	b, err = gitrepo.CheckWrite(b, workspace, path)
	if err != nil {
		return 0, err
	}
	defer lock(path)()
	folder, name := safeopen.Split(path)
	dir, err := safeopen.OpenDir(folder, nil)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	f, info, err := open(b, dir, name, negotiation.Write)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxEdit+1))
	if err != nil {
		return 0, err
	}
	if len(content) > maxEdit {
		return 0, fmt.Errorf("%s is over the limit of %d bytes for edit_file; change it with a program", path, maxEdit)
	}
	if content, err = substitute(content, old, with); err != nil {
		return 0, fmt.Errorf("%s is unchanged: %w", path, err)
	}
	return len(content), replace(b, dir, name, f, info, content)
}
