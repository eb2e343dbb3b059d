package confine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// restrict takes from the calling thread the host's network and IPC, its
// capabilities, and the forbidden system calls.
func (s *supervisor) restrict() error {
	if s.Level == Unconfined {
		return nil
	}
	if s.Level == Namespaces {
		if err := unix.Unshare(unix.CLONE_NEWIPC); err != nil {
			return fmt.Errorf("making an IPC namespace: %w", err)
		}
	}
	if s.Level == Namespaces && !s.Network {
		if err := s.privateNetwork(); err != nil {
			return fmt.Errorf("making a network namespace: %w", err)
		}
	}
	kept := [2]unix.CapUserData{{Effective: uint32(s.powers), Permitted: uint32(s.powers)}}
	return errors.Join(
		// With no new privileges, not even root regains a capability by exec.
		os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0])),
		s.filter().enforce(),
	)
}

// privateNetwork leaves the calling thread only a loopback. With a proxy the whole
// supervisor was started in the namespace, since it must make sockets there.
func (s *supervisor) privateNetwork() error {
	if !s.Proxy {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
