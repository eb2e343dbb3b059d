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
	if s.Level == Namespaces && !s.Self {
		s.powers = rootAccess().powers
	}
	c := &child{control: os.NewFile(uintptr(pair[0]), "supervisor")}
	if err := c.start(s, files, os.NewFile(uintptr(pair[1]), "host")); err != nil {
		c.control.Close()
		c.gateway.Close()
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	c.stop = context.AfterFunc(ctx, c.hangUp)
	if s.Complete != nil {
		if err := s.Complete(&s); err != nil {
			c.gateway.Close()
			_, _ = c.finish(nil, err) // which only kills the supervisor
			return nil, err
		}
	}
	var reply []string
	if err = send(c.control, s.encode()...); err == nil {
		reply, err = receive(c.control)
	}
	if err == nil && reply[0] == started {
		p := &Process{
			Notes:     reply[1:],
			Wait:      func() (int, error) { return c.finish(receive(c.control)) },
			Terminate: func() { _ = send(c.control, terminate) }, // it may have ended
		}
		if s.Proxy {
			p.Gateway, err = newGateway(c.gateway)
		}
		if err == nil {
			return p, nil
		}
		c.hangUp()
		c.gateway.Close()
		_, waitErr := p.Wait()
		return nil, errors.Join(err, waitErr)
	}
	c.gateway.Close()
	if _, err = c.finish(reply, err); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, err
}

// A child is the host's end of a supervisor.
type child struct {
	process *os.Process
	control *os.File
	gateway *os.File // nil without a proxy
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
	inherited := append(standard, control)
	if s.Proxy {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return os.NewSyscallError("socketpair", err)
		}
		theirs := os.NewFile(uintptr(pair[1]), "host")
		defer theirs.Close()
		c.gateway, inherited = os.NewFile(uintptr(pair[0]), "gateway"), append(inherited, theirs)
	}
	c.process, err = os.StartProcess(selfPath, []string{supervisorName}, &os.ProcAttr{
		Env:   []string{"GOMAXPROCS=2"},
		Files: inherited,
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
	if s.powers != 0 {
		attr.UidMappings, attr.GidMappings = rootAccess().users, rootAccess().groups
	}
	if s.Proxy {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE}
	return attr
}
