package negotiation

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Host is a place on the network: NAME, *.NAME or an IP address, each with an
// optional :PORT. *.NAME matches every name below NAME, and not NAME itself.
// With no port, a need or a grant means ports 80 and 443, and a deny entry
// means every port. [ParseHost] gives a Host its one valid spelling.
type Host string

// ParseHost returns text as a Host: in lower case, with no dot at the end of a
// name, and with an address in its shortest form. 0.0.0.0 and :: become the loopback.
func ParseHost(text string) (Host, error) {
	name, port, hasPort := Host(text).split()
	name, err := cleanHostName(name)
	if err != nil {
		return "", fmt.Errorf("the host %.300q %w", text, err)
	}
	if !hasPort {
		return Host(name), nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("the host %.300q must be NAME, NAME:PORT or *.NAME, with a port from 1 to 65535, and no scheme or path", text)
	}
	if strings.Contains(name, ":") {
		name = "[" + name + "]"
	}
	return Host(fmt.Sprintf("%s:%d", name, number)), nil
}

func (h Host) split() (name, port string, hasPort bool) {
	text := string(h)
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		if name, port, found := strings.Cut(inner, "]:"); found {
			return name, port, true
		}
		if name, closed := strings.CutSuffix(inner, "]"); closed {
			return name, "", false
		}
	}
	if strings.Count(text, ":") > 1 { // an IPv6 address with no port
		return text, "", false
	}
	return strings.Cut(text, ":")
}

func cleanHostName(name string) (string, error) {
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		// A connection to the unspecified address reaches the loopback, and is judged as that.
		switch address = address.Unmap(); address {
		case netip.IPv4Unspecified():
			return "127.0.0.1", nil
		case netip.IPv6Unspecified():
			return "::1", nil
		}
		return address.String(), nil
	}
	name = strings.TrimSuffix(name, ".")
	if len(name) > maxHostName {
		return "", fmt.Errorf("is longer than the limit of %d bytes", maxHostName)
	}
	labels := strings.Split(strings.TrimPrefix(name, "*."), ".")
	for _, label := range labels {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
			return "", errors.New("must be NAME, NAME:PORT, *.NAME or an address, with no scheme or path; give an international name in its xn-- form")
		}
	}
	// Resolvers read 127.1 and 0x7f000001 as addresses, which would slip past a deny entry.
	last := strings.ToLower(labels[len(labels)-1])
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("looks like an address, so write it as four decimal numbers")
	}
	return strings.ToLower(name), nil
}

func (h Host) validate() error {
	clean, err := ParseHost(string(h))
	if err == nil && clean != h {
		return fmt.Errorf("the host %q must be written %q", h, clean)
	}
	return err
}

// webPorts are what a need or a grant with no port means.
var webPorts = []string{"80", "443"}

// covers reports whether allowing h allows all of need.
func (h Host) covers(need Host) bool {
	name, port, hasPort := h.split()
	needName, needPort, _ := need.split()
	return matchesHost(name, needName) && (needPort == port || !hasPort && slices.Contains(webPorts, needPort))
}

// forbids reports whether need lies inside the deny entry h.
func (h Host) forbids(need Host) bool {
	name, port, hasPort := h.split()
	needName, needPort, _ := need.split()
	return matchesHost(name, needName) && (needPort == port || !hasPort)
}

func matchesHost(pattern, name string) bool {
	suffix, wild := strings.CutPrefix(pattern, "*")
	return name == pattern || wild && strings.HasSuffix(name, suffix)
}
