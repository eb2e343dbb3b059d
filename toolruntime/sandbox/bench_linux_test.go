package sandbox

import (
	"os"
	"os/exec"
	"testing"
)

// BenchmarkLaunch runs sh -c true with the same namespaces and mounts on both
// sides. Bubblewrap is spared the seccomp filter and the Landlock rules.
func BenchmarkLaunch(b *testing.B) {
	f := setup(b, Auto)
	f.put(".git/config", "")
	f.put(".git/hooks/sample", "")
	f.put("log", "")
	f.deny(write, ".git/config", ".git/hooks")
	f.deny(read, "log")
	c := f.command("true")

	b.Run("turnstate", func(b *testing.B) {
		for b.Loop() {
			p, err := f.box.Start(b.Context(), c)
			if err != nil {
				b.Fatal(err)
			}
			if code, err := p.Wait(); code != 0 || err != nil {
				b.Fatal(code, err)
			}
		}
	})
	b.Run("bubblewrap", func(b *testing.B) {
		(&fixture{TB: b}).needs("bwrap")
		args := []string{"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--die-with-parent", "--new-session",
			"--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--chdir", f.ws}
		for _, e := range f.b.Allow.Paths {
			args = append(args, map[bool]string{false: "--ro-bind", true: "--bind"}[e.Access == write], e.Path, e.Path)
		}
		for _, name := range []string{"/bin", "/sbin", "/lib", "/lib64"} {
			if target, err := os.Readlink(name); err == nil {
				args = append(args, "--symlink", target, name)
			}
		}
		args = append(args, "--bind", f.path(".git"), f.path(".git"))
		for _, e := range f.b.Deny.Paths {
			args = append(args, "--ro-bind", map[bool]string{false: "/dev/null", true: e.Path}[e.Access == write], e.Path)
		}
		for b.Loop() {
			cmd := exec.Command("/usr/bin/bwrap", append(args, c.Args...)...)
			cmd.Env = c.Env
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
