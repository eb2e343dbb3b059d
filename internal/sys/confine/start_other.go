//go:build !linux

package confine

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// LandlockABI returns zero: Landlock is Linux's.
func LandlockABI() int { return 0 }

// Dynamic is of no account on this system.
func Dynamic() bool { return false }

// Start returns once the command runs. It is killed when ctx ends. With no
// supervisor on this system, it can outlive a host that is killed.
func Start(ctx context.Context, s Spec, files Files) (p *Process, err error) {
	if s.Level != Unconfined {
		return nil, errors.ErrUnsupported
	}
	path := s.Args[0]
	if s.Self {
		if path, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	cmd := exec.CommandContext(ctx, path)
	if files.Stdin != nil {
		cmd.Stdin = files.Stdin
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = files.Stdout, files.Stderr, killDelay
	cmd.Args, cmd.Dir = s.Args, s.Dir
	cmd.Env = append([]string{}, s.Env...) // nil would mean the host's
	group(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Process{Terminate: func() { terminateGroup(cmd) }, Wait: func() (int, error) {
		err := cmd.Wait()
		_ = cmd.Cancel() // fails when nothing is left
		if cmd.ProcessState == nil {
			return -1, err
		}
		if exit := new(exec.ExitError); errors.As(err, &exit) || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
			err = nil
		}
		return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), err
	}}, nil
}
