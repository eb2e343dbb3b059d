package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// settle keeps one launch's teardown from being charged to the next.
const settle = 5 * time.Millisecond

// BenchmarkLaunch runs sh -c true with the same namespaces and mounts on both
// sides, in turn. Bubblewrap is spared the seccomp filter and the Landlock rules.
func BenchmarkLaunch(b *testing.B) {
	f := setup(b, Auto)
	f.put(".git/config", "")
	f.put(".git/hooks/sample", "")
	f.put("log", "")
	f.deny(write, ".git/config", ".git/hooks")
	f.deny(read, "log")
	c := f.command("true")

	f.needs("bwrap")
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

	var ours, theirs []time.Duration
	for b.Loop() {
		began := time.Now()
		p, err := f.box.Start(b.Context(), c)
		f.must(err)
		if code, err := p.Wait(); code != 0 || err != nil {
			b.Fatal(code, err)
		}
		ours = append(ours, time.Since(began))

		time.Sleep(settle)
		began = time.Now()
		cmd := exec.Command("/usr/bin/bwrap", append(args, c.Args...)...)
		cmd.Env = c.Env
		f.must(cmd.Run())
		theirs = append(theirs, time.Since(began))
		time.Sleep(settle)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "turnstate-ms")
	b.ReportMetric(median(theirs), "bubblewrap-ms")
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
