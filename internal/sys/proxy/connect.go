package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/turnstate/turnstate/negotiation"
)

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// connect returns a connection to target, which is host:port, if that is allowed.
func (p *Proxy) connect(ctx context.Context, target string) (net.Conn, error) {
	host, portText, splitErr := net.SplitHostPort(target)
	number, err := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || err != nil || number == 0 || host == "" || len(host) > maxName {
		return nil, fmt.Errorf("%.300q is not a host and a port", target)
	}
	host, port := strings.TrimSuffix(strings.ToLower(host), "."), uint16(number)
	literal, err := netip.ParseAddr(host)
	if err == nil {
		literal = canonical(literal)
		host = literal.String()
	}
	own := ownAddresses(host, literal)
	for _, address := range own {
		if conn, err := p.config.Inside(netip.AddrPortFrom(address, port)); err == nil {
			p.forget(host, port)
			return conn, nil
		}
	}
	addresses, err := p.judge(ctx, host, literal, port)
	if refusal, refused := errors.AsType[Refusal](err); refused {
		refusal.loopback = own != nil
		p.remember(refusal)
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	return p.dial(ctx, addresses, port)
}

// canonical returns the address that a connection really reaches, so that no other
// spelling escapes a deny entry.
func canonical(a netip.Addr) netip.Addr {
	switch a = a.Unmap().WithZone(""); {
	case a == netip.IPv4Unspecified():
		return loopback4
	case a == netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return a
}

// ownAddresses returns where the command's own server would listen, if host can mean it.
func ownAddresses(host string, literal netip.Addr) []netip.Addr {
	switch {
	case literal.IsLoopback():
		return []netip.Addr{literal}
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		return []netip.Addr{loopback4, netip.IPv6Loopback()}
	}
	return nil
}

// judge returns the addresses of host that may be connected to. A name is judged
// before it is resolved, since the query itself could carry data out. It is
// resolved once, so a second answer cannot lead anywhere else.
func (p *Proxy) judge(ctx context.Context, host string, literal netip.Addr, port uint16) ([]netip.Addr, error) {
	if verdict := p.config.Judge(host, port); verdict != negotiation.Covered {
		return nil, Refusal{Host: host, Port: port, Denied: verdict == negotiation.Conflict}
	}
	if literal.IsValid() {
		return []netip.Addr{literal}, nil
	}
	found, err := p.config.Resolve(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", host, err)
	}
	var allowed []netip.Addr
	why := fmt.Errorf("%s has no address", host)
	for _, address := range slices.Backward(found) { // so that a refusal names the first
		address = canonical(address)
		switch verdict := p.config.Judge(address.String(), port); {
		case verdict == negotiation.Conflict:
			return nil, Refusal{Host: host, Port: port, Address: address, Denied: true}
		case verdict == negotiation.Covered || !internal(address):
			allowed = slices.Insert(allowed, 0, address)
		default:
			why = Refusal{Host: host, Port: port, Address: address}
		}
	}
	if allowed == nil {
		return nil, why
	}
	return allowed, nil
}

// Ranges that are not on the public internet, besides those that package netip knows.
var (
	internalRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("fec0::/10"), netip.MustParsePrefix("64:ff9b:1::/48"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// internal reports whether an address is this machine's or its neighbours'.
func internal(a netip.Addr) bool {
	if nat64.Contains(a) {
		a = netip.AddrFrom4([4]byte(a.AsSlice()[12:]))
	}
	return !a.IsGlobalUnicast() || a.IsPrivate() || slices.ContainsFunc(internalRanges, func(r netip.Prefix) bool { return r.Contains(a) })
}

// dial tries each address in turn.
func (p *Proxy) dial(ctx context.Context, addresses []netip.Addr, port uint16) (conn net.Conn, err error) {
	for i, address := range addresses {
		patience := nextAddressDelay
		if i == len(addresses)-1 {
			patience = dialTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err = p.config.Dial(attempt, netip.AddrPortFrom(address, port))
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}
