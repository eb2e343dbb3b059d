package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

var launchByBwrap = target{name: "sandbox_vs_bwrap", unit: "ms", atMost: 1}

// settle keeps one launch's teardown from being charged to the next.
const settle = 5 * time.Millisecond

// launches runs sh -c true under a session's real default boundary. Bubblewrap
// gets the same namespaces and the boundary's mounts. It is spared seccomp,
// Landlock and the protection of git's other files.
func (b *bench) launches() error {
	if !b.wants(launchByBwrap) {
		return nil
	}
	box, boxErr := sandbox.New(sandbox.Auto)
	bwrap, bwrapErr := exec.LookPath("bwrap")
	if err := errors.Join(boxErr, bwrapErr); err != nil {
		b.print(row{Name: launchByBwrap.name, Skipped: err.Error()})
		return nil
	}
	c, cleanup, err := b.confined()
	if err != nil {
		return err
	}
	defer cleanup()
	settled := func(launch func() error) contender {
		return func() (float64, error) {
			time.Sleep(settle)
			return timed(1, launch)()
		}
	}
	args := bwrapArgs(c)
	ms, err := b.race(20*b.rounds, settled(func() error {
		p, err := box.Start(b.ctx, c)
		if err != nil {
			return err
		}
		if code, err := p.Wait(); code != 0 || err != nil {
			return fmt.Errorf("the command exited with %d: %w", code, err)
		}
		return nil
	}), settled(func() error {
		cmd := exec.Command(bwrap, args...)
		cmd.Env, cmd.Stderr = c.Env, os.Stderr
		return cmd.Run()
	}))
	if err == nil {
		b.report(launchByBwrap, ms[0], ms[1])
	}
	return err
}

// confined returns the command, in a workspace that is a git repository.
func (b *bench) confined() (c sandbox.Command, cleanup func(), err error) {
	c = sandbox.Command{Args: []string{"/bin/sh", "-c", "true"}, Dir: filepath.Join(b.dir, "work"), Env: []string{"PATH=/usr/bin:/bin"}}
	if err := errors.Join(os.MkdirAll(c.Dir+"/.git/hooks", 0o700), os.WriteFile(c.Dir+"/.git/config", nil, 0o600)); err != nil {
		return c, nil, err
	}
	eng, err := engine.Open(b.ctx, filepath.Join(b.dir, "launch.db"), engine.Config{})
	if err != nil {
		return c, nil, err
	}
	defer eng.Close()
	seg, err := eng.Begin(b.ctx, engine.Turn{Session: "launch", Workspace: c.Dir})
	if err != nil {
		return c, nil, err
	}
	view, err := seg.View(b.ctx)
	c.Boundary = view.Boundary.For(negotiation.Expansion{})
	c.Workspace, c.TempDir = seg.Workspace(), seg.TempDir() // as the shell tool does
	return c, func() { _ = os.RemoveAll(seg.TempDir()) }, errors.Join(err, os.MkdirAll(seg.TempDir(), 0o700))
}

func bwrapArgs(c sandbox.Command) []string {
	args := []string{"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--die-with-parent", "--new-session",
		"--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--chdir", c.Dir, "--bind", c.TempDir, "/tmp"}
	for _, e := range c.Boundary.Allow.Paths {
		bind := "--ro-bind"
		if e.Access == negotiation.Write {
			bind = "--bind"
		}
		args = append(args, bind, e.Path, e.Path)
	}
	for _, name := range []string{"/bin", "/sbin", "/lib", "/lib64"} {
		if target, err := os.Readlink(name); err == nil {
			args = append(args, "--symlink", target, name)
		}
	}
	args = append(args, "--bind", c.Dir+"/.git", c.Dir+"/.git") // so that it cannot be renamed
	granted := negotiation.Boundary{Allow: c.Boundary.Allow}
	for _, e := range c.Boundary.Deny.Paths {
		switch info, err := os.Stat(e.Path); {
		case err != nil || !granted.Permits(e.Path, negotiation.Read):
		case e.Access == negotiation.Write:
			args = append(args, "--ro-bind", e.Path, e.Path)
		case info.IsDir():
			args = append(args, "--perms", "0", "--tmpfs", e.Path)
		default:
			args = append(args, "--ro-bind", "/dev/null", e.Path)
		}
	}
	return append(args, c.Args...)
}
