package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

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
			return writeResult{len(a.Content)}, advise(write(call.Boundary, target(call), []byte(a.Content)))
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
			size, err := edit(call.Boundary, target(call), a.Old, a.New)
			return writeResult{size}, advise(err)
		},
	}
}

func write(b negotiation.Boundary, path string, content []byte) error {
	defer lock(path)()
	folder, name := safeopen.Split(path)
	dir, err := safeopen.OpenDir(folder, func(missing string) bool { return b.Permits(missing, negotiation.Write) })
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

func edit(b negotiation.Boundary, path, old, with string) (size int, err error) {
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
	at, err := onlyMatch(content, old)
	if err != nil {
		return 0, fmt.Errorf("%s is unchanged: %w", path, err)
	}
	content = bytes.Join([][]byte{content[:at], content[at+len(old):]}, []byte(with))
	return len(content), replace(b, dir, name, f, info, content)
}

func onlyMatch(content []byte, old string) (at int, err error) {
	switch at = bytes.Index(content, []byte(old)); {
	case at < 0 && bytes.Contains(content, []byte(strings.ReplaceAll(old, "\n", "\r\n"))):
		return 0, errors.New(`its lines end in \r\n, so those of old and new must too`)
	case at < 0:
		return 0, errors.New("old is not in it. Read the file, and copy the text exactly, white space included")
	case bytes.Contains(content[at+1:], []byte(old)):
		return 0, errors.New("old is in it more than once. Add the text around it until only one place matches")
	}
	return at, nil
}
