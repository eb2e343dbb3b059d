package sandbox

import (
	"errors"
	"fmt"

	"github.com/turnstate/turnstate/internal/sys/confine"
	"github.com/turnstate/turnstate/internal/sys/gitrepo"
	"github.com/turnstate/turnstate/internal/sys/proxy"
	"github.com/turnstate/turnstate/negotiation"
)

// A Kind is a way to confine commands.
type Kind string

// The kinds. None ever falls back to another.
const (
	Auto     Kind = "auto"     // namespaces and seccomp, with Landlock where the kernel has it
	Landlock Kind = "landlock" // Landlock and seccomp only, which is weaker: see [Report]
	External Kind = "external" // nothing here: a container outside confines the host
	Off      Kind = "off"      // nothing at all
)

// Mode returns the mode of the boundaries that k is for.
func (k Kind) Mode() negotiation.Mode {
	switch k {
	case External:
		return negotiation.External
	case Off:
		return negotiation.Bypass
	default:
		return negotiation.Managed
	}
}

func (k Kind) level() confine.Level {
	return map[Kind]confine.Level{Auto: confine.Namespaces, Landlock: confine.Landlock, External: confine.Unconfined, Off: confine.Unconfined}[k]
}

// ErrUnavailable is wrapped by the error for a kind that this machine cannot enforce.
var ErrUnavailable = errors.New("the sandbox is not available")

// A Sandbox starts commands. It is safe for concurrent use, and needs no closing.
type Sandbox struct {
	kind  Kind
	level confine.Level
	abi   int
	made  *gitrepo.Made
	// network is a pointer, so that a Sandbox stays comparable.
	network *proxy.Network
}

// New returns a sandbox of this kind, once a trial has shown that it works.
func New(kind Kind) (*Sandbox, error) {
	s := &Sandbox{kind: kind, level: kind.level(), abi: confine.LandlockABI(), made: new(gitrepo.Made), network: new(proxy.System())}
	switch s.level {
	case "":
		return nil, fmt.Errorf("the sandbox %q is not auto, landlock, external or off", kind)
	case confine.Unconfined:
		return s, nil
	}
	if r := diagnose(kind, s.abi, confine.Spec{}); !r.Available {
		return nil, fmt.Errorf("%w: %s; %s", ErrUnavailable, r.Problem, r.Remedy)
	}
	return s, nil
}

// Kind returns the kind that s was made with, or "" if [New] did not make it.
func (s *Sandbox) Kind() Kind {
	if s == nil {
		return ""
	}
	return s.kind
}
