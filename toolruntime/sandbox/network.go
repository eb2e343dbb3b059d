package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/confine"
	"github.com/turnstate/turnstate/internal/sys/proxy"
	"github.com/turnstate/turnstate/negotiation"
)

// route decides how the command reaches other hosts. The kernel can only give it
// all of the network or none, so anything between goes through a proxy.
func (l *launch) route(spec *confine.Spec) error {
	allow, deny := l.boundary.Allow, l.boundary.Deny
	switch {
	case deny.Network || !allow.Network && len(allow.Hosts) == 0:
	case allow.Network && len(deny.Hosts) == 0:
		spec.Network = true
	case l.level == confine.Namespaces:
		spec.Proxy = true
		l.nameProxy()
	case allow.Network:
		return fmt.Errorf("the host %s is denied, and Landlock alone cannot hold to that while the whole network is granted; "+
			"revoke the network, or use the sandbox auto", deny.Hosts[0])
	default:
		l.unrouted = true
	}
	return nil
}

// nameProxy sets the usual variables. They exempt no address, so that a port of the
// host's loopback can be granted; the proxy finds the command's own servers first.
func (l *launch) nameProxy() {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		l.env.unset(name)
		for _, spelling := range []string{name, strings.ToLower(name)} {
			l.env.add(spelling, fmt.Sprint("http://127.0.0.1:", confine.ProxyPort))
		}
	}
	l.env.unset("NO_PROXY")
	l.env.unset("NODE_USE_ENV_PROXY")
	l.env.add("NODE_USE_ENV_PROXY", "1")
}

// serveProxy takes over the gateway.
func (l *launch) serveProxy(gateway *confine.Gateway) error {
	l.gateway = gateway
	listener, err := net.FileListener(gateway.Listener)
	if err != nil {
		return fmt.Errorf("starting the proxy: %w", err)
	}
	l.proxy = proxy.Serve(listener, proxy.Config{
		Network: *l.box.network,
		Judge:   l.judgeHost,
		Inside: func(to netip.AddrPort) (net.Conn, error) {
			if to.Port() == confine.ProxyPort {
				return nil, errors.New("that is the proxy itself")
			}
			socket, err := gateway.Dial(to.Addr().AsSlice(), to.Port())
			if err != nil {
				return nil, err
			}
			defer socket.Close()
			return net.FileConn(socket)
		},
	})
	return nil
}

func (l *launch) judgeHost(name string, port uint16) negotiation.Verdict {
	host, err := negotiation.ParseHost(net.JoinHostPort(name, strconv.Itoa(int(port))))
	if err != nil || strings.HasPrefix(name, "*") { // no entry could name it
		return negotiation.Conflict
	}
	verdict, _ := l.boundary.Judge(negotiation.Expansion{Hosts: []negotiation.Host{host}})
	return verdict
}

func (l *launch) refused() []proxy.Refusal {
	if l.proxy == nil {
		return nil
	}
	return l.proxy.Refused()
}

// networkNotes says what the command has been refused so far.
func (l *launch) networkNotes() (notes []string) {
	if l.unrouted {
		notes = append(notes, "the granted hosts cannot be reached: Landlock alone cannot hold a command to them, so it has no network")
	}
	for _, r := range l.refused() {
		notes = append(notes, r.Error())
	}
	return notes
}

// hostsHint names the entries that would allow what was refused, if there are any.
func (l *launch) hostsHint() string {
	var needs []string
	for _, r := range l.refused() {
		for _, host := range r.Needs() {
			if quoted := strconv.Quote(host); !slices.Contains(needs, quoted) {
				needs = append(needs, quoted)
			}
		}
	}
	if needs == nil {
		return ""
	}
	return fmt.Sprintf("The sandbox refused a connection. If the command needs it, ask with request_boundary for the hosts [%s], and run the command again.",
		strings.Join(needs, ", "))
}

// offlineHint is for a command that failed to connect, or to resolve a name.
func (l *launch) offlineHint(output string) string {
	switch {
	case l.boundary.Deny.Network:
		return "The sandbox has no network, and it cannot be asked for."
	case l.unrouted:
		return "This sandbox cannot give a command single hosts. If the command needs them, ask with request_boundary for the whole network."
	case l.proxy != nil && l.refused() != nil:
		return "" // the notes say why
	case l.proxy != nil:
		return "The only way out of the sandbox is the HTTP proxy in $HTTPS_PROXY, and names cannot be resolved without it. " +
			"A program that does not use it needs the whole network, with no host denied."
	case l.boundary.Allow.Network:
		return ""
	}
	which := "the hosts that it uses"
	for _, match := range unreached.FindAllStringSubmatch(output, maxNames) {
		name, port := match[1], match[2]
		if port != "" && port != "80" && port != "443" {
			name += ":" + port
		}
		if host, err := negotiation.ParseHost(name); err == nil {
			which = fmt.Sprintf("the hosts [%q]", host)
			break
		}
	}
	return "The sandbox has no network. If the command needs it, ask with request_boundary for " + which + ", and run the command again."
}
