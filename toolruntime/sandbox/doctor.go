package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/turnstate/turnstate/internal/sys/confine"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

// A Report says how one kind of sandbox stands on this machine.
type Report struct {
	Kind      Kind `json:"kind"`
	Available bool `json:"available"`
	// Mechanism names what enforces the boundary.
	Mechanism string `json:"mechanism"`
	// Problem says why the kind is not available, and Remedy what to do.
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
	// Limits lists what the kind cannot enforce or allow here.
	Limits []string `json:"limits,omitempty"`
}

// Diagnose runs a shell under [Auto] and [Landlock], and reports on them in that order.
func Diagnose() []Report {
	abi := confine.LandlockABI()
	return []Report{diagnose(Auto, abi, trialShell()), diagnose(Landlock, abi, trialShell())}
}

// trialShell is a command that has only the system's programs, as by default.
func trialShell() confine.Spec {
	b := systemOnly()
	return confine.Spec{Args: []string{"/bin/sh", "-c", "echo >/dev/null"}, Dir: "/", Allow: grants(b), Links: links(b, topLinks())}
}

func systemOnly() (b negotiation.Boundary) {
	for _, name := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc"} {
		if resolved, err := paths.Resolve("", name); err == nil && paths.IsDir(resolved) {
			b.Allow.Paths = append(b.Allow.Paths, readable(resolved))
		}
	}
	return b
}

const orElse = "or run the host in a container or virtual machine that confines it, and choose the sandbox external"

// diagnose tries spec. One with no command only builds the confinement.
func diagnose(kind Kind, abi int, spec confine.Spec) Report {
	r := Report{Kind: kind, Mechanism: "seccomp", Limits: limits(kind, abi)}
	if kind == Auto {
		r.Mechanism = "user, mount, pid, IPC and network namespaces, seccomp"
	}
	if abi > 0 {
		r.Mechanism += fmt.Sprintf(", Landlock version %d", abi)
	}
	switch {
	case runtime.GOOS != "linux" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64":
		return Report{Kind: kind, Mechanism: "none", Problem: "there is no sandbox for " + runtime.GOOS + "/" + runtime.GOARCH,
			Remedy: "use Linux on amd64 or arm64, " + orElse}
	case kind == Landlock && abi < confine.ABIAlone:
		r.Problem = fmt.Sprintf("it needs Landlock version %d, and this kernel offers %d", confine.ABIAlone, abi)
		r.Remedy = "use Linux 6.2 or later with landlock in its lsm= list, " + orElse
		return r
	}
	spec.Level, spec.ABI = kind.level(), abi
	err := trial(spec)
	switch {
	case err == nil:
		r.Available = true
	case spec.Args != nil && trial(confine.Spec{Level: spec.Level, ABI: abi}) == nil:
		r.Problem = "the sandbox can be set up, but a shell does not run in it: " + err.Error()
		r.Remedy = "if /bin/sh or its libraries lie outside /usr, /bin and /lib, grant their folder to each session; " + orElse
	case kind == Auto:
		r.Problem = "namespaces cannot be set up: " + err.Error()
		r.Remedy = namespaceRemedy() + "; or choose the weaker sandbox landlock; " + orElse
	default:
		r.Problem = "Landlock and seccomp cannot be set up: " + err.Error()
		r.Remedy = "mount /proc and let the host use both, " + orElse
	}
	return r
}

func trial(spec confine.Spec) error {
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	var out output
	p, err := confine.Start(ctx, spec, confine.Files{Stdout: &out, Stderr: &out})
	if err != nil {
		return err
	}
	code, err := p.Wait()
	if err == nil && code != 0 {
		return fmt.Errorf("it exited with the code %d, and said %.200q", code, out.String())
	}
	return err
}

func namespaceRemedy() string {
	for _, s := range []struct{ name, forbids, remedy string }{
		{"user/max_user_namespaces", "0", "set the sysctl user.max_user_namespaces above 0"},
		{"kernel/unprivileged_userns_clone", "0", "set the sysctl kernel.unprivileged_userns_clone to 1"},
		{"kernel/apparmor_restrict_unprivileged_userns", "1",
			"give this program an AppArmor profile with the rule \"userns,\", or set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0"},
	} {
		if value, err := os.ReadFile("/proc/sys/" + s.name); err == nil && strings.TrimSpace(string(value)) == s.forbids {
			return s.remedy
		}
	}
	return "use Linux 5.12 or later, and in a container permit user namespaces and an unmasked /proc"
}

func limits(kind Kind, abi int) (list []string) {
	if kind == Landlock {
		list = []string{
			"a denied path inside a writable folder is not protected: .git/hooks, .git/config, or a log in the workspace",
			"the names in a denied folder can be listed if a folder above it is readable",
			"outside the boundary, a file's existence and size can be seen, and its mode, times and attributes changed",
			"the host's System V IPC can be used, and its processes' priorities and limits changed",
			"a command has no /proc and no /tmp, and without a network grant no loopback",
			"a grant of one host gives no network, and with a denied host a command that has the whole network does not start",
			"a command that runs as root cannot write the files of other users",
		}
		if abi < confine.ABISignals {
			list = append(list, "a command can signal the host's processes, and so outlive its call")
		}
	}
	if abi < confine.ABISockets {
		list = append(list, "a command can use socket pairs but no named unix socket, since this kernel cannot tell its own from the host's")
	}
	return list
}
