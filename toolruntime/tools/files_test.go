package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

func TestWriteReadAndList(t *testing.T) {
	f := setup(t)
	f.write("a/b/é c", "<one>\r\n").says(`{"ok":true,"result":{"size":7}}`)
	f.read("./a//b/../b/é c").says(`{"ok":true,"result":{"content":"<one>\r\n"}}`)
	f.write("a/b/é c", "").ok()
	f.read("a/b/é c").says(`{"content":""}`)
	f.list("a/b/").says(`{"entries":[{"name":"é c","type":"file"}]}`)
	f.list(".").says(`{"entries":[{"name":"a","type":"dir"},{"name":"fixed","type":"dir"}]}`)
}

func TestMistakesSayWhatToDo(t *testing.T) {
	f := setup(t)
	f.put("file", "text")
	f.put("binary", "\xff\x00")
	f.put("latin", "caf\xe9")
	f.read("missing").says(`"failed"`, "list_dir")
	f.read("fixed").says("it is a folder")
	f.read("file/below").says("not a folder")
	f.read("binary").says("not UTF-8")
	f.read("latin").says(`"ok":true`, "do not write it back")
	f.call("read_file", readArgs{"file", 5}).says("only 4 bytes")
	f.list("file").says("use read_file")
	f.write(".", "").says("it is a folder")
	f.write("file/below", "").says("not a folder")
	f.write("new/", "").says("invalid_arguments", "slash")
	for path, want := range map[string]string{"": "empty", "a\x00b": "NUL", strings.Repeat("a/", 3000): "limit of 4096"} {
		f.read(path).says("invalid_arguments", want)
	}
	f.holds("file", "text")
}

func TestARefusalNamesTheLeastThatWouldDo(t *testing.T) {
	f := setup(t)
	needs := func(name, access, scope string) string {
		return fmt.Sprintf(`"needs":{"paths":[{"path":%q,"access":%q,"scope":%q}]`, filepath.ToSlash(f.path(name)), access, scope)
	}
	f.read("../outside/f").says("boundary_required", needs("../outside/f", "read", "exact"))
	f.read("../ws2/f").says("boundary_required")
	f.list("../outside").says(needs("../outside", "read", "subtree"))
	f.edit("../outside/f", "c", "").says(needs("../outside/f", "write", "exact"))
	f.write("../outside/x/y/f", "").says(needs("../outside/x/y", "write", "subtree"))
	f.read("fixed/f").ok()
	for _, r := range []reply{f.read("hidden/f"), f.list("hidden"), f.read("../log"), f.write("fixed/f", ""), f.write("fixed/new", ""),
		f.edit("fixed/f", "fixed", ""), f.write(".git/hooks/pre-commit", ""), f.write(".git/config", "")} {
		r.says(`"code":"conflict"`)
	}
	f.holds("fixed/f", "fixed")
}

func TestAnExactGrantServesItsFileAlone(t *testing.T) {
	f := setup(t)
	f.must(f.engine.ChangeBoundary(t.Context(), "s", engine.Change{Allow: only("../outside/new", negotiation.Write, negotiation.Exact)}))
	for _, content := range []string{"first", "then longer", "less"} {
		f.write("../outside/new", content).ok()
		f.holds("../outside/new", content)
	}
	f.read("../outside/f").says("boundary_required")
	if entries, err := os.ReadDir(f.path("../outside")); len(entries) != 2 {
		t.Errorf("the folder holds %v (%v)", entries, err)
	}
}

func TestEdit(t *testing.T) {
	f := setup(t)
	for _, c := range []struct{ before, old, with, after, says string }{
		{"one two", "two", "$1 three", "one $1 three", `"size":12`},
		{"one", "one", "", "", `"size":0`},
		{"\ufeffa\r\nb\xff", "a\r\nb", "c", "\ufeffc\xff", `"ok":true`},
		{"one", "two", "x", "one", "old is not in it"},
		{"a b a", "a", "x", "a b a", "more than once"},
		{"aaa", "aa", "x", "aaa", "more than once"},
		{"a\r\nb\r\n", "a\nb", "x\ny", "x\r\ny\r\n", `"ok":true`},
		{"a\r\nb\r\n", "a", "a\nmore", "a\r\nmore\r\nb\r\n", `"ok":true`},
		{"a\r\nb", "b", "b\r\nc\nd", "a\r\nb\r\nc\r\nd", `"ok":true`},
		{"a\r\nb\r\n", "\nb", "", "a\r\n", `"ok":true`},
		{"a\r\nb\r\n", "\nb", "\nc\nd", "a\r\nc\r\nd\r\n", `"ok":true`},
		{"a\r\nb\r\n", "a\r", "c\nd\r", "c\r\nd\r\nb\r\n", `"ok":true`},
		{"a\r\nb\r\n", "a\r\n", "a\n", "a\r\nb\r\n", `"ok":true`},
		{"a\r\nb\nc\r\n", "b", "b\nmore", "a\r\nb\nmore\nc\r\n", `"ok":true`},
		{"a\r\nb\nc\r\n", "c", "c\nmore", "a\r\nb\nc\r\nmore\r\n", `"ok":true`},
		{"a\nb\n", "a", "a\r\nc", "a\r\nc\nb\n", `"ok":true`},
		{"a\r\nb\r\na\r\nb", "a\nb", "x", "a\r\nb\r\na\r\nb", "more than once"},
		{"one", "", "x", "one", "old is empty"},
		{strings.Repeat("a", maxEdit) + "b", "b", "x", strings.Repeat("a", maxEdit) + "b", "over the limit"},
	} {
		f.put("f", c.before)
		f.edit("f", c.old, c.with).says(c.says)
		f.holds("f", c.after)
	}
	f.edit("missing", "a", "b").says("list_dir")
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	f := setup(t)
	const letters = "abcdefghijklmnop"
	f.put("f", letters)
	var group sync.WaitGroup
	for letter := range strings.SplitSeq(letters, "") {
		group.Go(func() { f.edit("f", letter, strings.ToUpper(letter)).ok() })
	}
	group.Wait()
	f.holds("f", strings.ToUpper(letters))
}

func TestPagesAddUpToTheFile(t *testing.T) {
	f := setup(t)
	want := strings.Repeat("a😀\"\x01\u2028", 40_000)
	f.put("f", want)
	var got string
	for offset, pages := int64(0), 0; offset > 0 || pages == 0; pages++ {
		page := result[readResult](f.call("read_file", readArgs{"f", uint64(offset)}))
		got, offset = got+page.Content, page.NextOffset
	}
	if got != want {
		t.Errorf("the pages hold %d bytes that differ from the file's %d", len(got), len(want))
	}
}

func TestPagesAddUpToTheFolder(t *testing.T) {
	f := setup(t)
	const files = 1200
	for i := range files {
		f.put(fmt.Sprintf("d/%0200d", i), "")
	}
	first := result[listResult](f.list("d"))
	rest := result[listResult](f.call("list_dir", listArgs{"d", first.NextAfter}))
	if first.NextAfter == "" || rest.NextAfter != "" || len(first.Entries)+len(rest.Entries) != files {
		t.Errorf("the pages hold %d and %d names", len(first.Entries), len(rest.Entries))
	}
}
