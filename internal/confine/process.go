package confine

import (
	"context"
	"os/exec"
	"syscall"
)

// A Process is a command that has started.
type Process struct {
	// Notes says where the confinement differs from the spec.
	Notes []string

	cmd    *exec.Cmd
	finish func() error
}

func command(ctx context.Context, path string, files Files) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path)
	if files.Stdin != nil {
		cmd.Stdin = files.Stdin
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = files.Stdout, files.Stderr, killDelay
	return cmd
}

// Wait returns the exit code, once every process of the command is gone and its
// output is copied. Call it once.
func (p *Process) Wait() (int, error) {
	err := p.cmd.Wait()
	last := p.finish()
	if p.cmd.ProcessState == nil {
		return -1, err
	}
	if _, exited := err.(*exec.ExitError); exited || last != nil { //nolint:errorlint // Cmd.Wait does not wrap it
		err = last
	}
	return exitCode(p.cmd.ProcessState.Sys().(syscall.WaitStatus)), err
}

// exitCode reports a signal as a shell does.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
