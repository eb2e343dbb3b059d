package confine

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A socket stays in the network namespace where it was made, whoever holds it. So
// the supervisor hands the host a listener, and then a new socket for each byte
// that the host sends, which names an address family.

// openGateway is the supervisor's side.
func openGateway() error {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("listening for the proxy: %w", err)
	}
	defer unix.Close(listener)
	err = errors.Join(
		unix.SetsockoptInt(listener, unix.IPPROTO_IP, unix.IP_FREEBIND, 1), // the loopback may not be up yet
		unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: ProxyPort}),
		unix.Listen(listener, unix.SOMAXCONN),
	)
	if err == nil {
		err = unix.Sendmsg(gatewayFD, []byte{0}, unix.UnixRights(listener), nil, unix.MSG_NOSIGNAL)
	}
	if err != nil {
		return fmt.Errorf("listening for the proxy: %w", err)
	}
	go supplySockets(os.NewFile(gatewayFD, "host"))
	return nil
}

func supplySockets(host *os.File) {
	defer host.Close()
	family := make([]byte, 1)
	for {
		if _, err := host.Read(family); err != nil {
			return
		}
		var socket []byte // none, if the kernel lacks the family
		fd, err := unix.Socket(int(family[0]), unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			socket = unix.UnixRights(fd)
		}
		err = unix.Sendmsg(gatewayFD, family, socket, nil, unix.MSG_NOSIGNAL)
		unix.Close(fd)
		if err != nil {
			return
		}
	}
}

// newGateway is the host's side.
func newGateway(supervisor *os.File) (*Gateway, error) {
	listener, err := takeSocket(supervisor)
	if err != nil {
		return nil, fmt.Errorf("taking the proxy's listener: %w", err)
	}
	var mu sync.Mutex // pairs each request with its reply
	socket := func(family byte) (*os.File, error) {
		mu.Lock()
		defer mu.Unlock()
		if _, err := supervisor.Write([]byte{family}); err != nil {
			return nil, err
		}
		return takeSocket(supervisor)
	}
	return &Gateway{
		Listener: listener,
		Dial:     func(address []byte, port uint16) (*os.File, error) { return dial(socket, address, int(port)) },
		Close: func() {
			mu.Lock()
			defer mu.Unlock()
			listener.Close()
			supervisor.Close()
		},
	}, nil
}

func takeSocket(supervisor *os.File) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(int(supervisor.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("recvmsg", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "socket"), nil
		}
	}
	return nil, errors.New("the supervisor sent no socket")
}

func dial(socket func(family byte) (*os.File, error), address []byte, port int) (*os.File, error) {
	var to unix.Sockaddr
	family := byte(unix.AF_INET)
	if len(address) == 4 {
		to = &unix.SockaddrInet4{Addr: [4]byte(address), Port: port}
	} else {
		family, to = unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte(address), Port: port}
	}
	conn, err := socket(family)
	if err != nil {
		return nil, err
	}
	fd, timeout := int(conn.Fd()), unix.NsecToTimeval(connectDelay.Nanoseconds())
	if err = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout); err == nil {
		err = unix.Connect(fd, to)
	}
	for errors.Is(err, unix.EINTR) { // the attempt goes on, and another call waits for it
		err = unix.Connect(fd, to)
	}
	if err != nil {
		conn.Close()
		return nil, os.NewSyscallError("connect", err)
	}
	return conn, nil
}
