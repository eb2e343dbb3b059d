package mcp

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

// A launch is all that makes one process of a server differ from another.
type launch struct {
	server    *Server
	session   requestlog.SessionID
	workspace string
	tempDir   string
	variables toolruntime.Variables
	command   sandbox.Command
	// granted is what lay at each allowed path, or nil. A process keeps the files
	// that it started with, even if others take their place.
	granted []fs.FileInfo
	// plain means that the workspace had no .git. A process that started so is not
	// kept from the hooks and config of one that appears.
	plain bool
	// once is the need of the one call that the process is for, if that call has
	// more than the lasting grants.
	once *negotiation.Expansion
}

// A key chooses an instance. It is made from secrets, so it is never shown.
type key [sha256.Size]byte

func (l launch) key() key {
	c := l.command
	c.Boundary.Links = nil // they allow nothing, and each call may bring its own
	return sha256.Sum256(fmt.Appendf(nil, "turnstate mcp instance %q %q %q %q %q %q %#v",
		l.server.Name, l.session, l.workspace, c.Args, c.Dir, c.Env, c.Boundary))
}

// under returns l confined by b, whose grants are all in Allow.
func (l launch) under(b negotiation.Boundary) launch {
	l.command.Boundary, l.granted = effective(b), nil
	l.command.Boundary.Links, l.plain = b.Links, l.isPlain()
	for _, e := range l.command.Boundary.Allow.Paths {
		info, _ := os.Stat(e.Path) // a path that cannot be seen is not granted
		l.granted = append(l.granted, info)
	}
	return l
}

func (l launch) isPlain() bool {
	_, err := os.Lstat(l.workspace + "/.git")
	return err != nil && l.command.Boundary.Negotiable()
}

func (l launch) sameFiles(other launch) bool {
	return l.plain == other.plain && slices.EqualFunc(l.granted, other.granted, func(a, b fs.FileInfo) bool { return a == nil && b == nil || os.SameFile(a, b) })
}

// effective returns the part of b that the kernel enforces.
func effective(b negotiation.Boundary) negotiation.Boundary {
	if !b.Negotiable() {
		return negotiation.Boundary{Mode: b.Mode}
	}
	return negotiation.Boundary{
		Mode:  negotiation.Managed,
		Allow: negotiation.Expansion{Paths: b.Allow.Paths, Network: b.Allow.Network, Hosts: b.Allow.Hosts},
		Deny:  negotiation.Expansion{Paths: b.Deny.Paths, Hosts: b.Deny.Hosts},
	}
}

// within reports whether the session's live boundary still allows all that the
// process can do.
func (l launch) within(live negotiation.Boundary) bool {
	var need negotiation.Expansion
	if l.once != nil {
		need = *l.once
	}
	own, now := l.command.Boundary, effective(live.For(need))
	if !now.Negotiable() || !own.Negotiable() {
		return !now.Negotiable()
	}
	verdict, _ := negotiation.Boundary{Allow: now.Allow}.Judge(own.Allow)
	online := own.Allow.Network || len(own.Allow.Hosts) > 0
	return verdict == negotiation.Covered && hasAll(own.Deny.Paths, now.Deny.Paths) && (!online || hasAll(own.Deny.Hosts, now.Deny.Hosts))
}

func hasAll[T comparable](list, wanted []T) bool {
	return !slices.ContainsFunc(wanted, func(v T) bool { return !slices.Contains(list, v) })
}
