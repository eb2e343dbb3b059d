package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheReadmeExampleCompiles(t *testing.T) {
	w := newWorld(t)
	readme, err := os.ReadFile("../../../README.md")
	w.must(err)
	example := regexp.MustCompile("(?s)```go\n(package main\n.*?)```").FindSubmatch(readme)
	if example == nil {
		t.Fatal("the README has no example")
	}
	file := filepath.Join(w.dir, "main.go")
	w.must(os.WriteFile(file, example[1], 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTheDocsLinkToFilesThatExist(t *testing.T) {
	w := newWorld(t)
	pages, err := filepath.Glob("../../../docs/*.md")
	w.must(err)
	for _, page := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(page)
		w.must(err)
		for _, link := range regexp.MustCompile(`\]\(([^:#) ]+)[#)]`).FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
