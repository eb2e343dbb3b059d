package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const selfPath = "/proc/self/exe"

// Start returns once the command runs. It is killed when ctx ends.
func Start(ctx context.Context, s Spec, files Files) (*Process, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "host")
	cmd := command(ctx, selfPath, files)
	cmd.Args, cmd.Env = []string{supervisorName}, []string{"GOMAXPROCS=2"}
	cmd.ExtraFiles = append([]*os.File{theirs}, files.Extra...)
	cmd.SysProcAttr = attributes(s)
	cmd.Cancel = func() error { return unix.Shutdown(pair[0], unix.SHUT_WR) }
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}

	var reply []string
	if err = send(ours, s.encode(len(files.Extra))...); err == nil {
		reply, err = receive(ours)
	}
	if err == nil && reply[0] == started {
		return &Process{Notes: reply[1:], cmd: cmd, finish: func() error { return lastWord(ours) }}, nil
	}
	defer ours.Close()
	exit := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("the supervisor did not answer: %w", errors.Join(err, exit))
	}
	return nil, errors.New(reply[len(reply)-1])
}

// lastWord returns what a supervisor that has exited had to report.
func lastWord(control *os.File) error {
	defer control.Close()
	if reply, _ := receive(control); len(reply) == 2 {
		return errors.New(reply[1])
	}
	return nil
}

func attributes(s Spec) *syscall.SysProcAttr {
	// In a session of its own the supervisor outlives a signal to the host's group.
	attr := &syscall.SysProcAttr{Setsid: true}
	if s.Level != Namespaces {
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !s.Network {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE}
	return attr
}
