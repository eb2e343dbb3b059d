package sandbox

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/turnstate/turnstate/internal/sys/confine"
)

func init() {
	roles["dial"] = func(args []string) {
		conn, err := net.Dial(args[0], args[1])
		if err == nil {
			_, err = conn.Write([]byte(args[2]))
		}
		fmt.Print(err == nil)
	}
}

func (f *fixture) listen(network, address string) string {
	listener, err := net.Listen(network, address)
	f.must(err)
	f.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func (f *fixture) dials(network, address, message string) bool {
	c := f.command("")
	c.Self, c.Args = true, []string{"dial", network, address, message}
	r := f.run(c)
	if r.code != 0 {
		f.Fatalf("%+v", r)
	}
	return r.out == "true"
}

func TestNetworkFollowsTheGrant(t *testing.T) {
	each(t, func(f *fixture) {
		tcp := f.listen("tcp", "127.0.0.1:0")
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		f.must(err)
		defer udp.Close()
		for _, c := range []struct{ allow, deny bool }{{false, false}, {true, true}, {true, false}} {
			f.b.Allow.Network, f.b.Deny.Network = c.allow, c.deny
			want := c.allow && !c.deny
			if f.dials("tcp", tcp, "") != want {
				f.Errorf("%+v: TCP got through: %v", c, !want)
			}
			f.dials("udp", udp.LocalAddr().String(), fmt.Sprint(want))
		}
		first := make([]byte, 8)
		f.must(udp.SetDeadline(time.Now().Add(time.Minute)))
		if n, _, err := udp.ReadFrom(first); string(first[:n]) != "true" {
			f.Errorf("the first datagram is %q (%v), want the one sent under a grant", first[:n], err)
		}
	}, Landlock)
}

func TestHostSocketsAreOutOfReach(t *testing.T) {
	each(t, func(f *fixture) {
		f.needs("python3")
		named := f.listen("unix", f.path("s"))
		abstract := f.listen("unix", fmt.Sprintf("@turnstate-test-%d", os.Getpid()))
		datagrams, err := net.ListenPacket("unixgram", f.path("d"))
		f.must(err)
		defer datagrams.Close()
		for _, f.b.Allow.Network = range []bool{false, true} {
			if f.dials("unix", named, "") || f.dials("unix", abstract, "") || f.dials("unixgram", f.path("d"), "x") {
				f.Errorf("a socket of the host's was reached; network: %v", f.b.Allow.Network)
			}
		}
		f.fails(`python3 -Sc 'from _socket import *; socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "d")'`)
	}, Landlock)
}

func TestOwnSocketsWork(t *testing.T) {
	each(t, func(f *fixture) {
		f.needs("python3")
		f.put("t.py", `
import socket, sys
a, b = socket.socketpair()
a.send(b"x"); assert b.recv(1) == b"x"
socket.create_connection((server := socket.create_server(("127.0.0.1", 0))).getsockname())
if sys.argv[1] == "true":
    server = socket.socket(socket.AF_UNIX); server.bind("own"); server.listen()
    socket.socket(socket.AF_UNIX).connect("own")
`)
		f.works(fmt.Sprint("python3 t.py ", f.box.abi >= confine.ABISockets))
	})
}
