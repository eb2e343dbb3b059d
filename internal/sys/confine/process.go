package confine

import "syscall"

// A Process is a command that has started.
type Process struct {
	// Notes says where the confinement differs from the spec.
	Notes []string
	// Wait returns the exit code, once every process of the command is gone and
	// its output is copied. Call it once.
	Wait func() (int, error)
}

// exitCode reports a signal as a shell does.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
