package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const selfPath = "/proc/self/exe"

// Start returns once the command runs. It is killed when ctx ends.
func Start(ctx context.Context, s Spec, files Files) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	c := &child{control: os.NewFile(uintptr(pair[0]), "supervisor")}
	if err := c.start(s, files, os.NewFile(uintptr(pair[1]), "host")); err != nil {
		c.control.Close()
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	c.stop = context.AfterFunc(ctx, c.hangUp)
	var reply []string
	if err = send(c.control, s.encode()...); err == nil {
		reply, err = receive(c.control)
	}
	if err == nil && reply[0] == started {
		return &Process{Notes: reply[1:], Wait: func() (int, error) { return c.finish(receive(c.control)) }}, nil
	}
	if _, err = c.finish(reply, err); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, err
}

// A child is the host's end of a supervisor.
type child struct {
	process *os.Process
	control *os.File
	streams streams
	stop    func() bool
}

func (c *child) start(s Spec, files Files, control *os.File) error {
	defer control.Close()
	standard, err := c.streams.open(files)
	defer c.streams.handedOver()
	if err != nil {
		return err
	}
	c.process, err = os.StartProcess(selfPath, []string{supervisorName}, &os.ProcAttr{
		Env:   []string{"GOMAXPROCS=2"},
		Files: append(standard, control),
		Sys:   attributes(s),
	})
	return err
}

// hangUp tells the supervisor to end the command.
func (c *child) hangUp() {
	if raw, err := c.control.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) }) // it may have ended
	}
	time.AfterFunc(killDelay, func() { _ = c.process.Kill() })
}

// finish takes the supervisor's last message. It does not wait for the kernel
// to take the empty namespaces apart.
func (c *child) finish(last []string, err error) (int, error) {
	c.stop()
	c.control.Close()
	if err != nil || len(last) != 3 {
		_ = c.process.Kill()
		state, _ := c.process.Wait()
		return -1, errors.Join(fmt.Errorf("the sandbox's supervisor ended without a word (%v)", state), c.streams.wait())
	}
	go c.process.Wait() //nolint:errcheck // only to reap it
	code, err := strconv.Atoi(last[1])
	if last[2] != "" {
		err = errors.New(last[2])
	}
	return code, errors.Join(err, c.streams.wait())
}

func attributes(s Spec) *syscall.SysProcAttr {
	// In a session of its own the supervisor outlives a signal to the host's group.
	attr := &syscall.SysProcAttr{Setsid: true}
	if s.Level != Namespaces {
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE}
	return attr
}
