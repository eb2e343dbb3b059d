package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
)

// strays are processes that leave their parent, their group and their session.
const strays = "sleep 600 & (setsid sh -c 'sleep 600 & sleep 600' &)"

func init() {
	roles["host"] = func(args []string) {
		box, err := New(Kind(args[0]))
		if err != nil {
			panic(err)
		}
		b := negotiation.Boundary{Mode: Kind(args[0]).Mode()}
		b.Allow.Paths = []negotiation.Entry{tree("/", read), tree(args[1], write)}
		b.Deny.Paths = []negotiation.Entry{tree(args[1]+"/later", read)}
		p, err := box.Start(context.Background(), Command{Args: []string{"/bin/sh", "-c", strays + "; echo ready; sleep 600"}, Boundary: b, Stdout: os.Stdout})
		if err != nil {
			panic(err)
		}
		fmt.Println(p.Wait())
	}
	roles["bare"] = func(args []string) {
		_, file := os.ReadFile(args[0])
		_, etc := os.ReadFile("/etc/passwd")
		_, program := os.ReadFile("/bin/sh")
		_, dial := net.Dial("tcp", args[1])
		fmt.Print(os.Environ(), file != nil, etc != nil, program != nil, dial != nil)
	}
	roles["no-namespaces"] = func([]string) {
		_, err := New(Auto)
		r := Diagnose()[0]
		fmt.Println(errors.Is(err, ErrUnavailable), r.Available, r.Problem, r.Remedy)
	}
}

func TestEnvironmentIsExactlyAsGiven(t *testing.T) {
	t.Setenv("HOST_SECRET", "canary")
	each(t, func(f *fixture) {
		c := f.command("")
		c.Args, c.Env = []string{"/usr/bin/env"}, []string{"A=1 2\n3", "B=\xff", "GODEBUG=inittrace=1"}
		if got := f.run(c).out; got != strings.Join(c.Env, "\n")+"\n" {
			f.Errorf("the environment is %q", got)
		}
		if c.Env = nil; f.run(c).out != "" {
			f.Error("an empty environment was filled")
		}
	}, Landlock, Off, External)
}

func TestHostIsOutOfSight(t *testing.T) {
	each(t, func(f *fixture) {
		f.fails(fmt.Sprintf("cat /proc/%d/environ", os.Getpid()), fmt.Sprintf("kill -0 %d", os.Getpid()), "cat /proc/$PPID/environ")
		leaked, err := syscall.Open(f.path("../outside/secret"), syscall.O_RDONLY, 0)
		f.must(err)
		defer syscall.Close(leaked)
		f.fails(fmt.Sprintf(`perl -e 'open F, "<&=%d" or die; print <F>'`, leaked))
	}, Landlock)
}

func TestCommandHasNoPrivilege(t *testing.T) {
	each(t, func(f *fixture) {
		status := f.works("cat /proc/self/status").out
		caps := "0000000000000000"
		if os.Geteuid() == 0 {
			caps = "000000000000000b" // CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_FOWNER
		}
		for _, want := range []string{"CapPrm:\t" + caps, "CapEff:\t" + caps, "NoNewPrivs:\t1", "Seccomp:\t2"} {
			f.contains(status, want)
		}
		f.fails("test -w /proc/sys/kernel/core_pattern", "cat /proc/1/net/dev")
		if got := f.works("exec ls /proc/self/fd").out; got != "0\n1\n2\n3\n" {
			f.Errorf("open descriptors, the last being the listing's: %q", got)
		}
	})
}

func TestExitCodes(t *testing.T) {
	each(t, func(f *fixture) {
		for script, want := range map[string]int{"exit 7": 7, "kill -TERM $$": 143, "kill -TERM 0": 143, "(true &); sleep 0.01": 0} {
			if r := f.run(f.command(script)); r.code != want {
				f.Errorf("%s: exit %d, want %d", script, r.code, want)
			}
		}
	}, Landlock, Off)
}

// Each process holds the pipe, so the end of its output proves that all are dead.
func TestEveryProcessDies(t *testing.T) {
	each(t, func(f *fixture) {
		for _, end := range []string{"exit", "kill", "cancel"} {
			out, stdout, err := os.Pipe()
			f.must(err)
			ctx, cancel := context.WithCancel(f.Context())
			c := f.command(strays + "; echo ready; test " + end + " = exit || sleep 600")
			c.Stdout = stdout
			p, err := f.box.Start(ctx, c)
			f.must(errors.Join(err, stdout.Close()))
			_, err = fmt.Fscanf(out, "ready\n")
			f.must(err)
			want := 137
			switch end {
			case "kill":
				p.Kill()
			case "cancel":
				cancel()
			default:
				want = 0
			}
			if code, err := p.Wait(); code != want || err != nil {
				f.Errorf("%s: exit %d, %v", end, code, err)
			}
			_, err = io.ReadAll(out)
			f.must(errors.Join(err, out.Close()))
			cancel()
		}
	}, Landlock, Off)
}

func TestEveryProcessDiesWithTheHost(t *testing.T) {
	for _, kind := range []Kind{Auto, Landlock, Off} {
		f := setup(t, kind)
		host := exec.Command("/proc/self/exe")
		host.Args, host.Stderr = []string{"host", string(kind), f.ws}, os.Stderr
		out, err := host.StdoutPipe()
		f.must(errors.Join(err, host.Start()))
		_, err = fmt.Fscanf(out, "ready\n")
		f.must(errors.Join(err, host.Process.Kill()))
		_, err = io.ReadAll(out)
		f.must(err)
		f.contains(fmt.Sprint(host.Wait()), "killed")
		f.lists("")
	}
}

func TestProcessOutlivesTheThreadThatStartedIt(t *testing.T) {
	f := setup(t, Auto)
	var p *Process
	var finish func()
	thread := make(chan int)
	go func() {
		runtime.LockOSThread()
		defer func() { thread <- syscall.Gettid() }()
		p, finish = f.background("", "exit 7")
	}()
	for id := <-thread; id != os.Getpid() && syscall.Tgkill(os.Getpid(), id, 0) == nil; {
		runtime.Gosched()
	}
	finish()
	if code, err := p.Wait(); code != 7 || err != nil {
		t.Errorf("exit %d, %v", code, err)
	}
}

func TestSelfUnderAnEmptyBoundary(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.run(Command{Self: true, Args: []string{"bare", f.path("../outside/secret"), f.listen("tcp", "127.0.0.1:0")}})
		if r.out != "[] true true true true" {
			f.Errorf("%+v", r)
		}
	}, Landlock)
}

func TestUnmanagedBoundaryDoesNotConfine(t *testing.T) {
	f := setup(t, Auto)
	f.b.Mode = negotiation.External
	f.contains(f.works("cat ../outside/secret").out, "canary")
}

func TestRefusals(t *testing.T) {
	f := setup(t, Auto)
	refused := func(box *Sandbox, change func(*Command), want string) {
		t.Helper()
		c := f.command("echo x >ran")
		change(&c)
		_, err := box.Start(t.Context(), c)
		f.contains(fmt.Sprint(err), want)
	}
	same := func(*Command) {}
	refused(new(Sandbox), same, "sandbox.New")
	refused(nil, same, "sandbox.New")
	refused(setup(t, Off).box, same, "confines nothing")
	refused(setup(t, External).box, func(c *Command) { c.Boundary.Mode = "" }, "confines nothing")
	refused(f.box, func(c *Command) { c.Boundary.Mode = "open" }, "the mode must be")
	refused(f.box, func(c *Command) { c.Boundary.Deny.Paths = []negotiation.Entry{tree("a", read)} }, "absolute")
	refused(f.box, func(c *Command) { c.Args = nil }, "no program")
	refused(f.box, func(c *Command) { c.Env = []string{"A=\x00allow=write subtree /"} }, "NUL")
	refused(f.box, func(c *Command) { c.Args[0] = "no-such-program" }, "no-such-program, or its interpreter, is not installed")
	refused(f.box, func(c *Command) { c.Dir = f.path("../outside") }, "outside the boundary")
	refused(f.box, func(c *Command) { c.Dir = "ws" }, "must be absolute")
	f.lists("")
	_, err := New("jail")
	f.contains(fmt.Sprint(err), "is not auto, landlock")
}

// The sandbox forbids namespaces, so inside it is a machine that does.
func TestDoctor(t *testing.T) {
	f := setup(t, Auto)
	if r := Diagnose(); !r[0].Available || r[0].Problem != "" || r[1].Kind != Landlock || len(r[1].Limits) == 0 {
		t.Errorf("%+v", r)
	}
	out := f.run(Command{Self: true, Args: []string{"no-namespaces"}}).out
	f.contains(out, "true false namespaces cannot be set up")
	f.contains(out, "choose the weaker sandbox landlock")
	if r := diagnose(Landlock, 2, trialShell()); r.Available || !strings.Contains(r.Remedy, "6.2") {
		t.Errorf("%+v", r)
	}
}
