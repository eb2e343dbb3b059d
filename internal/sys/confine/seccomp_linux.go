package confine

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A filter is a seccomp program, or a part of one.
type filter []unix.SockFilter

// Where a filter finds a call's number, its architecture and the low halves of
// its arguments, on a little-endian machine.
const (
	atNumber = 0
	atArch   = 4
	atFirst  = 16
	atSecond = 24
	atThird  = 32
)

// forbidden calls change the view of files, reach state that no namespace
// separates, or do their work where this filter cannot see it.
var forbidden = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
	unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP,
}

func (s *supervisor) filter() filter {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil
	}
	const x32 = 1 << 30
	allow, refuse, absent := verdict(unix.SECCOMP_RET_ALLOW), fail(unix.EPERM), fail(unix.ENOSYS)

	sockets := load(atFirst)
	if s.Network || s.Level == Namespaces {
		sockets = slices.Concat(sockets, among(allow, unix.AF_INET, unix.AF_INET6),
			among(slices.Concat(load(atThird), among(allow, unix.NETLINK_ROUTE), refuse), unix.AF_NETLINK))
	}
	pairs := allow
	if s.ABI >= ABISockets {
		sockets = slices.Concat(sockets, among(allow, unix.AF_UNIX))
	} else { // one of a pair of datagram sockets can send to any name
		pairs = slices.Concat(load(atSecond), filter{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: 0xf}},
			among(allow, unix.SOCK_STREAM, unix.SOCK_SEQPACKET), refuse)
	}
	return slices.Concat(
		load(atArch), filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: arch, Jt: 1}}, absent,
		load(atNumber), having(absent, x32),
		among(refuse, forbidden...),
		among(absent, unix.SYS_CLONE3), // its flags are out of sight; libc falls back to clone
		among(slices.Concat(load(atFirst), having(refuse, unix.CLONE_NEWUSER), allow), unix.SYS_CLONE, unix.SYS_UNSHARE),
		among(slices.Concat(load(atSecond), among(refuse, unix.TIOCSTI, unix.TIOCLINUX), allow), unix.SYS_IOCTL),
		among(slices.Concat(sockets, refuse), unix.SYS_SOCKET),
		among(slices.Concat(load(atFirst), among(pairs, unix.AF_UNIX), refuse), unix.SYS_SOCKETPAIR),
		allow,
	)
}

func load(at uint32) filter        { return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}} }
func verdict(action uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func fail(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// among runs then, which must end in a verdict, if one of values was loaded.
func among(then filter, values ...uint32) (f filter) {
	for i, v := range values {
		f = append(f, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: v, Jt: uint8(len(values) - 1 - i)})
	}
	f[len(f)-1].Jf = uint8(len(then))
	return append(f, then...)
}

// having runs then if what was loaded has one of these bits.
func having(then filter, bits uint32) filter {
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: bits, Jf: uint8(len(then))}}, then...)
}

func (f filter) enforce() error {
	if f == nil {
		return errors.New("there is no seccomp filter for " + runtime.GOARCH)
	}
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	return syscallError("seccomp", errno)
}
