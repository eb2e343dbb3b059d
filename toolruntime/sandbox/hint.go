package sandbox

import (
	"slices"
	"strings"

	"github.com/turnstate/turnstate/negotiation"
)

// How programs word what the sandbox does to them, in lower case.
var (
	refusedSigns = []string{"permission denied", "operation not permitted", "read-only file system", "resource busy",
		"invalid cross-device link", "eacces", "eperm", "erofs"}
	// A path that is not granted is absent. These are too common to go by
	// unless the command failed.
	absentSigns  = []string{"no such file", "not found", "nonexistent", "enoent", "cannot open", "can't cd", "not a directory", "file exists"}
	networkSigns = []string{"network is unreachable", "could not resolve", "name resolution", "name or service not known",
		"connection refused", "failed to connect", "couldn't connect", "no such host", "enotfound", "eai_again", "enetunreach", "econnrefused"}
)

// hint says how to ask for more, if a command's output looks like the sandbox's doing.
func hint(b negotiation.Boundary, exitCode int, output string) string {
	output = strings.ToLower(output)
	shows := func(signs []string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
	}
	offline := exitCode != 0 && !b.Allow.Network && shows(networkSigns)
	switch {
	case !b.Negotiable():
		return ""
	case offline && b.Deny.Network:
		return "The sandbox has no network, and it cannot be asked for."
	case offline:
		return "The sandbox has no network. If the command needs it, ask with request_boundary and run the command again."
	case shows(refusedSigns), exitCode != 0 && shows(absentSigns):
		return "This may be the sandbox: a path outside the boundary looks missing, forbidden or read-only. " +
			"If the command needs one, ask for it with request_boundary and run the command again. A denied path cannot be asked for."
	}
	return ""
}
