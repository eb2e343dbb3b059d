package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/internal/test/testenv"
)

func TestGit(t *testing.T) {
	const commit = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm one"
	f := setup(t, Auto)
	f.needs("git")
	f.put("a", "a")
	f.works("git init -q; rm -r .git/hooks")
	f.deny(write, ".git/hooks", ".git/config")
	f.deny(read, "later")
	r := f.works("git status --short; " + commit + "; git checkout -qb next; git gc -q; git status --short; git ls-files")
	if r.out != "?? a\na\n" {
		t.Errorf("git printed %q", r.out)
	}
	f.fails("git config core.pager x", "mkdir -p .git/hooks", "mv .git old")

	f.must(os.RemoveAll(f.path(".git")))
	f.fails("git init")
	f.works("git init -q sub; cd sub; echo b >b; " + commit)
	f.lists("a sub")
}

func TestPython(t *testing.T) {
	f := setup(t, Auto)
	f.needs("python3")
	f.put("t.py", `
import multiprocessing, os, subprocess, tempfile
if __name__ == "__main__":
    tempfile.TemporaryFile(); os.openpty(); subprocess.run(["true"], check=True)
    with multiprocessing.get_context("fork").Pool(1) as pool: print(pool.map(abs, [-42]))
`)
	f.contains(f.works("python3 t.py").out, "[42]")
}

func TestCompileC(t *testing.T) {
	f := setup(t, Auto)
	f.needs("cc")
	f.put("a.c", "#include <stdio.h>\nint main(void) { printf(\"%d\", 6*7); }")
	f.contains(f.works("cc a.c; ./a.out").out, "42")
}

func TestGoTest(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "env", "GOROOT", "GOCACHE").Output()
	if err != nil {
		testenv.Skip(t, "go is not installed")
	}
	f := setup(t, Auto)
	root, cache, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	for _, dir := range []*string{&root, &cache} {
		*dir, err = filepath.EvalSymlinks(*dir)
		f.must(err)
	}
	f.allow(tree(root, read), tree(cache, write))
	f.deny(write, ".git/hooks", ".git/config")
	f.put("go.mod", "module m\n\ngo 1.22\n")
	f.put("m.go", "package main\nfunc main() {}")
	f.put("m_test.go", "package main\nimport \"testing\"\nfunc TestM(t *testing.T) { t.TempDir() }")
	// go list asks git about a .git that looks like a repository.
	c := f.command("go list -json >/dev/null && go test -vet=off")
	c.Env = append(c.Env[1:], "PATH="+root+"/bin:/usr/bin", "GOCACHE="+cache, "GOTOOLCHAIN=local")
	f.contains(f.run(c).out, "PASS")
}
