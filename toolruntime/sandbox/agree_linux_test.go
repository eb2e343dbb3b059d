package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

// folders each hold the files f and other, and lack a file new and a folder fresh.
// Some lie in others, some are in the workspace, and some names begin with others.
var folders = []string{"../a", "../a/b", "../a/b/c", "../a/bc", "../ab", "../a b", "in", "in/d", "in/d/e"}

// Each folder has a link in the workspace, and one outside that leads to that one.
func linkTo(folder int) string  { return fmt.Sprint("link", folder) }
func chainTo(folder int) string { return fmt.Sprint("../links/", folder) }

// targets are connected to. The name inner.test leads to 10.0.0.1.
var targets = []string{"a.test:80", "a.test:8080", "b.a.test:80", "c.b.a.test:80", "c.b.a.test:8080", "ba.test:80", "inner.test:80", "10.0.0.1:80", "10.0.0.1:8080"}

// A probe is one use of one path, by a file tool and by a command.
type probe struct {
	tool, script string
	need         negotiation.Entry // with its true path
	spelt        string
}

func randomEntries(f *fixture, r *rand.Rand, most int) (x negotiation.Expansion) {
	for range r.IntN(most + 1) {
		i, access := r.IntN(len(folders)), []negotiation.Access{read, write}[r.IntN(2)]
		folder := f.path([]string{folders[i], linkTo(i), chainTo(i)}[r.IntN(3)])
		choices := []negotiation.Entry{tree(folder, access), tree(folder, access), tree(folder, access),
			exact(folder+"/f", access), tree(folder+"/f", access), exact(folder+"/new", write), tree(folder+"/fresh", access)}
		x.Paths = append(x.Paths, choices[r.IntN(len(choices))])
	}
	for range r.IntN(most) {
		name := []string{"a.test", "*.a.test", "*.b.a.test", "b.a.test", "*.test", "inner.test", "10.0.0.1"}[r.IntN(7)]
		x.Hosts = append(x.Hosts, negotiation.Host(name+[]string{"", "", ":80", ":8080"}[r.IntN(4)]))
	}
	return x
}

func randomProbes(f *fixture, r *rand.Rand) (list []probe) {
	for i, name := range folders {
		folder := f.path(name)
		spell := func(rest string) string {
			return []string{folder, name, "./" + name + "//.", linkTo(i), chainTo(i)}[r.IntN(5)] + rest
		}
		list = append(list,
			probe{"list_dir", "ls '%s' | grep -x other >/dev/null", tree(folder, read), spell("/")},
			probe{"read_file", "read x <'%s'", exact(folder+"/f", read), spell("/f")},
			probe{"write_file", "echo x >'%s'", exact(folder+"/f", write), spell("/f")},
			probe{"write_file", "echo x >'%s'", exact(folder+"/new", write), spell("/new")},
			probe{"write_file", `f='%s'; mkdir -p "${f%%/f}" && echo x >"$f"`, exact(folder+"/fresh/f", write), spell("/fresh/f")})
	}
	return list
}

// The kernel may differ only by refusing what it cannot express, and saying so.
func TestTheCheckTheFileToolsAndTheKernelAgree(t *testing.T) {
	const seeds = 20
	var allowed, refused, inexpressible, connected int
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f, r := setup(t, Auto), rand.New(rand.NewPCG(seed, 0))
			f.needs("curl")
			f.internet()
			if seed%2 == 1 {
				f.box.abi = 0
			}
			for i, name := range folders {
				f.put(name+"/f", "x\n")
				f.put(name+"/other", "")
				f.must(errors.Join(os.MkdirAll(f.path("../links"), 0o755),
					os.Symlink(f.path(name), f.path(linkTo(i))), os.Symlink("../ws/"+linkTo(i), f.path(chainTo(i)))))
			}
			a := f.agent(engine.Change{Allow: randomEntries(f, r, 6)}, tools.Files()...)
			f.must(a.engine.ChangeBoundary(t.Context(), "s", engine.Change{Deny: randomEntries(f, r, 4)}))
			b, err := a.engine.Boundary(t.Context(), "s")
			f.must(err)

			probes, script := randomProbes(f, r), ""
			for _, p := range probes {
				script += fmt.Sprintf("if { "+p.script+"; } 2>/dev/null; then echo true; else echo false; fi\n", p.spelt)
			}
			ran := a.shell(shellArgs{Command: script + "false"}) // a failure brings the notes
			connected += a.agreesOnHosts(b)
			kernel := strings.Fields(ran.Output)
			for _, name := range folders {
				f.must(errors.Join(os.RemoveAll(f.path(name+"/new")), os.RemoveAll(f.path(name+"/fresh"))))
			}
			for i, p := range probes {
				verdict, _ := b.Judge(negotiation.Expansion{Paths: []negotiation.Entry{p.need}})
				pure := verdict == negotiation.Covered
				if result := a.try(p); (result.Code == "") != pure {
					t.Errorf("%s of %s is %s, but gave %s\n%+v", p.tool, p.spelt, verdict, result.Content, b)
				}
				switch agrees := kernel[i] == fmt.Sprint(pure); {
				case agrees && pure:
					allowed++
				case agrees:
					refused++
				case pure && strings.Contains(fmt.Sprint(ran.Notes), p.need.Path+" is not granted: it does not exist"):
					inexpressible++
				default:
					t.Errorf("%q of %s is %s, but the kernel's answer was %s\n%+v\n%q", p.script, p.spelt, verdict, kernel[i], b, ran.Notes)
				}
			}
		})
	}
	t.Logf("%d allowed, %d refused, %d inexpressible, %d connected", allowed, refused, inexpressible, connected)
	if allowed+refused+inexpressible == seeds*5*len(folders) && min(allowed, refused, inexpressible, connected) == 0 {
		t.Error("the seeds miss a kind of case")
	}
}

// agreesOnHosts connects to each target, and returns how many were allowed.
func (a agent) agreesOnHosts(b negotiation.Boundary) (connected int) {
	script := "exit" // with no proxy, a name would go to the machine's resolver
	if len(b.Allow.Hosts) > 0 {
		script = `curl -s -w '%{stderr}%{http_code} ' http://` + strings.Join(targets, "/page http://") + "/page >/dev/null"
	}
	for i, status := range strings.Fields(a.shell(shellArgs{Command: script}).Output) {
		need := hosts(negotiation.Host(targets[i]))
		if targets[i] == "inner.test:80" {
			need.Hosts = append(need.Hosts, "10.0.0.1:80")
		}
		verdict, _ := b.Judge(need)
		if (status == "200") != (verdict == negotiation.Covered) {
			a.Errorf("%s is %s, but the proxy's answer was %s\n%+v", targets[i], verdict, status, b)
		}
		if status == "200" {
			connected++
		}
	}
	return connected
}

// try adds a call to the current step, so that all are one round of the budget.
func (a agent) try(p probe) toolruntime.ToolResult {
	args := map[string]string{"path": p.spelt}
	if p.need.Access == write {
		args["content"] = "x\n"
	}
	raw, err := json.Marshal(args)
	a.must(err)
	r, err := a.runtime.Call(a.Context(), toolruntime.ToolCall{ID: "c", Tool: p.tool, Args: raw})
	a.must(err)
	return r
}
