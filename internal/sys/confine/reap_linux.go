package confine

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

var errUncovered = errors.New("the command was killed because a denied path was replaced from outside the sandbox, which uncovers it; it had a moment in which to use that file")

// wait returns when the command exits, the host hangs up, or a cover is lost.
// Meanwhile it reaps the orphans that fall to the supervisor.
func (s *supervisor) wait(pid int) (int, error) {
	stopped := make(chan error, 1)
	go func() {
		stopped <- s.watch(pid)
		_ = unix.Kill(pid, unix.SIGKILL) // it may just have exited
	}()
	for {
		var status syscall.WaitStatus
		got, err := syscall.Wait4(-1, &status, unix.WALL, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 1, os.NewSyscallError("wait4", err)
		}
		if got != pid {
			continue
		}
		select {
		case err := <-stopped:
			return exitCode(status), err
		default:
			return exitCode(status), nil
		}
	}
}

// watch blocks until the command must end. The kernel drops a mount when its
// mount point is unlinked or renamed over in another namespace.
func (s *supervisor) watch(pid int) error {
	fds := []unix.PollFd{{Fd: controlFD, Events: unix.POLLIN}, {Fd: int32(s.mounts), Events: unix.POLLPRI}}
	for {
		switch _, err := unix.Poll(fds, -1); {
		case errors.Is(err, unix.EINTR):
		case fds[1].Revents != 0:
			return errUncovered
		case err != nil:
			return os.NewSyscallError("poll", err)
		default:
			if message, _ := receive(s.control); !slices.Equal(message, []string{terminate}) {
				return nil // the host has hung up
			}
			_ = unix.Kill(-pid, unix.SIGTERM) // it may just have exited
		}
	}
}

// killAll returns when the supervisor has no descendant that it may signal.
// Without a pid namespace it kills a generation at a time, as each one's
// children fall to it.
func (s *supervisor) killAll() {
	for options := unix.WNOHANG; ; {
		got, err := syscall.Wait4(-1, nil, options|unix.WALL, nil)
		options = unix.WNOHANG
		switch {
		case errors.Is(err, unix.ECHILD):
			return
		case got != 0:
			continue
		case s.Level == Namespaces && os.Getpid() == 1:
			_ = unix.Kill(-1, unix.SIGKILL) // all of this namespace, and no more
		case !killChildren():
			return
		}
		options = 0
	}
}

func killChildren() (some bool) {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		data, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		stat := string(data) // pid (name) state parent ...
		if after := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(after) > 1 && after[1] == self {
			some = unix.Kill(pid, unix.SIGKILL) == nil || some
		}
	}
	return some
}
