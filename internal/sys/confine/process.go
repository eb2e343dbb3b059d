package confine

import (
	"os"
	"syscall"
)

// A Process is a command that has started.
type Process struct {
	// Notes says where the confinement differs from the spec.
	Notes []string
	// Wait returns the exit code, once every process of the command is gone and
	// its output is copied. Call it once.
	Wait func() (int, error)
	// Terminate sends SIGTERM to the command's process group, if it is still there.
	Terminate func()
	// Gateway is set if the spec asked for a proxy. The caller closes it.
	Gateway *Gateway
}

// A Gateway is the host's side of a command's private network.
type Gateway struct {
	// Listener listens on [ProxyPort] of the command's 127.0.0.1.
	Listener *os.File
	// Dial connects to a port of the command's own loopback. The address has 4
	// bytes or 16. It is safe for concurrent use.
	Dial func(address []byte, port uint16) (*os.File, error)
	// Close releases both.
	Close func()
}

// exitCode reports a signal as a shell does.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
