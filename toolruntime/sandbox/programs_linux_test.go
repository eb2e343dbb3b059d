package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/sys/scratch"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

func init() {
	roles["few-descriptors"] = func(args []string) {
		b := systemOnly()
		for _, name := range args {
			b.Allow.Paths = append(b.Allow.Paths, exact(name, read))
		}
		box, err := New(Auto)
		if err = errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64})); err != nil {
			panic(err)
		}
		p, err := box.Start(context.Background(), Command{Args: append([]string{"/bin/cat"}, args...), Boundary: b, Stdout: os.Stdout})
		if err != nil {
			panic(err)
		}
		fmt.Print(p.Wait())
	}
	roles["remounted-proc"] = func(args []string) {
		flags := map[string]uintptr{"noatime": unix.MS_NOATIME, "strictatime": unix.MS_STRICTATIME | unix.MS_NODIRATIME}[args[0]]
		fmt.Print(unix.Mount("", "/proc", "", unix.MS_REMOUNT|unix.MS_BIND|flags, ""), Diagnose()[0].Problem)
	}
	roles["broken-shell"] = func([]string) {
		fmt.Print(unix.Mount("/bin/false", "/bin/sh", "", unix.MS_BIND, ""), Diagnose()[0].Problem)
	}
}

// as runs the test binary in a role.
func (f *fixture) as(attr *syscall.SysProcAttr, args ...string) string {
	f.Helper()
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.SysProcAttr = args, attr
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestTmpIsPrivateAndLastsForTheSession(t *testing.T) {
	f := atHome(t)
	hosts, err := os.CreateTemp("/tmp", "turnstate-test-")
	f.must(errors.Join(err, os.WriteFile(hosts.Name(), []byte("granted"), 0o600), hosts.Close()))
	defer os.Remove(hosts.Name())
	a := f.agent(engine.Change{})
	a.succeeds("test ! -e " + hosts.Name() + "; echo kept >/tmp/own")
	f.must(a.engine.ChangeBoundary(t.Context(), "s", allowing(exact(hosts.Name(), read))))
	f.contains(a.succeeds("cat /tmp/own "+hosts.Name()).Output, "kept\ngranted")
	f.must(a.engine.ChangeBoundary(t.Context(), "s", engine.Change{Revoke: allowing(exact(hosts.Name(), read)).Allow}))
	a.succeeds("test ! -e " + hosts.Name() + "; echo private >" + hosts.Name())
	if got, _ := os.ReadFile(hosts.Name()); string(got) != "granted" {
		t.Errorf("the host's file holds %q", got)
	}

	tempDir := strings.TrimSpace(a.succeeds("echo $TMPDIR").Output)
	scratch.Remove(tempDir)
	f.contains(a.succeeds("cat /tmp/own; rm /tmp/own "+hosts.Name()).Output, "kept")
	scratch.Remove(tempDir)
	if _, err := os.Stat(tempDir); err == nil {
		t.Error("a temporary folder that held only stand-ins was kept")
	}
}

func TestACommandCannotRedirectItsStandIns(t *testing.T) {
	f := atHome(t)
	a := f.agent(engine.Change{})
	a.succeeds("cd $TMPDIR; mv .sandbox old; ln -s " + f.path("../outside") + " .sandbox")
	f.put("../outside/tmp/secret", "canary")
	r := a.shell(shellArgs{Command: "echo x >/tmp/f && cat /tmp/secret"})
	f.contains(fmt.Sprint(r), "No such file")
	f.contains(fmt.Sprint(r.Notes), "/tmp starts empty")
	f.contains(f.person("ls -A ../outside"), "secret\ntmp\n")
}

func TestTheFoldersAboveAGrantListOnlyGrants(t *testing.T) {
	each(t, func(f *fixture) {
		f.put("../docs/a", "")
		f.put("../docs/b", "")
		f.allow(exact(f.path("../docs/a"), read))
		if got := f.works("ls -A .. ../docs; d=$PWD; while d=$(dirname $d); ls $d >/dev/null; [ $d != / ]; do :; done").out; got != "..:\ndocs\ntmp\nws\n\n../docs:\na\n" {
			f.Errorf("it listed %q", got)
		}
		f.fails("mkdir ../new", "mkdir ../../new", "mkdir /new")
	})
}

func TestAGrantedFolderCanBeMade(t *testing.T) {
	f := atHome(t)
	a := f.agent(allowing(tree("~/.cache/build", write), tree("~/.local/share/tool", write), tree("~/read", read)), tools.Files()...)
	f.contains(string(a.call(t.Context(), "write_file", map[string]string{"path": "~/.local/share/tool/d/f", "content": "x"}).Content), `"ok":true`)
	for _, command := range []string{"mkdir ~/.cache/build", "mkdir ../home/.cache"} {
		f.contains(a.shell(shellArgs{Command: command}).Hint, f.path("../home/.cache/build")+" is already there")
	}
	a.succeeds("mkdir -p ~/.cache/build/d; echo x >~/.cache/build/d/f; ! mkdir ~/.cache/other")
	f.holds("../home/.cache/build/d/f", "x\n")
	f.contains(f.person("ls -A ../home"), ".cache\n.gitconfig\n.local\n")

	f.must(os.RemoveAll(f.ws))
	_, err := f.box.Start(t.Context(), f.command("true"))
	f.contains(fmt.Sprint(err), "working folder")
}

func TestCachesArePrivateUnlessGranted(t *testing.T) {
	f := atHome(t)
	f.needs("npm", "pip")
	a := f.agent(engine.Change{})
	a.succeeds(`mkdir p; echo '{"name":"p","version":"1.0.0"}' >p/package.json; npm --offline pack -s ./p
		case $(pip cache dir) in $TMPDIR/*) ;; *) exit 1; esac`)
	f.contains(f.person("ls -A ../home"), ".gitconfig\n")
	f.must(a.engine.ChangeBoundary(t.Context(), "s", allowing(tree("~/.npm", write), tree("~/go/pkg/mod", read))))
	f.contains(a.succeeds("echo $npm_config_cache $GOMODCACHE ${GOCACHE#$TMPDIR}").Output, f.path("../home/.npm")+" "+f.path("../home/go/pkg/mod")+" /.sandbox/")
}

func TestTheHostsAuthoritiesCanBeRead(t *testing.T) {
	f := atHome(t)
	f.put("../certs/real.pem", "authority")
	f.put("../certs/key.pem", "canary")
	f.must(errors.Join(os.Symlink("certs/real.pem", f.path("../ca.pem")), os.Symlink("../outside/secret", f.path("swapped.pem"))))
	t.Setenv("SSL_CERT_FILE", f.path("../ca.pem"))
	t.Setenv("NODE_EXTRA_CA_CERTS", f.path("swapped.pem"))
	a := f.agent(engine.Change{})
	f.contains(a.succeeds("cat $SSL_CERT_FILE; ! cat ../certs/key.pem && ! cat $NODE_EXTRA_CA_CERTS && ! echo >$SSL_CERT_FILE").Output, "authority")

	c := f.command("cat $PIP_CERT")
	c.Env, c.TempDir = append(c.Env, "PIP_CERT="+f.path("../outside/secret")), f.tmp
	f.contains(f.run(c).out, "No such file")
}

func TestTheHintNamesAHiddenProgramsFolder(t *testing.T) {
	f := atHome(t)
	f.person(`cd ..; mkdir -p opt/kit/bin opt/kit/lib home/.local/bin home/.local/lib; echo 'echo ran' | tee opt/kit/bin/kit >home/.local/bin/own
		chmod +x opt/kit/bin/kit home/.local/bin/own`)
	t.Setenv("PATH", f.path("../opt/kit/bin")+":"+f.path("../home/.local/bin")+":/usr/bin")
	a := f.agent(engine.Change{})
	for command, folder := range map[string]string{"kit": "../opt/kit", "env kit | cat": "../opt/kit", "bash -c own": "../home/.local/bin"} {
		f.contains(a.shell(shellArgs{Command: command}).Hint, "read "+f.path(folder)+" (subtree)")
	}
	if r := a.shell(shellArgs{Command: "nowhere"}); strings.Contains(r.Hint, "installed") {
		t.Errorf("%+v", r)
	}
	f.must(a.engine.ChangeBoundary(t.Context(), "s", allowing(tree("../opt/kit", read))))
	f.contains(a.succeeds("kit").Output, "ran")
}

func TestRootWorksOnOtherUsersFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		return // TestAsOrdinaryUser comes here too
	}
	each(t, func(f *fixture) {
		f.put("d/f", "x")
		f.put("hidden/f", "canary")
		f.put("key", "canary")
		f.put("../docs/f", "x")
		f.person("chown -R 1000:1000 . ../docs; chmod 700 . d; tar -cf a.tar d")
		f.allow(tree(f.path("../docs"), read))
		f.deny(read, "hidden", "key")
		f.contains(f.works("echo y >>d/f; mkdir out; tar -C out -xf a.tar; echo y >>out/d/f; stat -c %u out/d/f").out, "1000")
		f.fails("cat key", "ls hidden", "cat hidden/f", "ls /dev/.sandbox/x", "chown 0 ../docs/f", "echo >../docs/f", "chown 1000 /dev/null", "mknod n c 1 3")
	})
}

func TestAThousandGrants(t *testing.T) {
	f := setup(t, Auto)
	args := []string{"few-descriptors"}
	for i := range 1000 {
		f.put(fmt.Sprint("../many/", i), "x")
		args = append(args, f.path(fmt.Sprint("../many/", i)))
	}
	if got := f.as(nil, args...); got != strings.Repeat("x", 1000)+"0 <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestDoctorOnOtherMachines(t *testing.T) {
	if os.Geteuid() != 0 {
		return // only root can change how /proc is mounted
	}
	f := setup(t, Auto)
	ownMounts := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	for _, times := range []string{"noatime", "strictatime"} {
		if got := f.as(ownMounts, "remounted-proc", times); got != "<nil>" {
			t.Errorf("with %s: %s", times, got)
		}
	}
	f.contains(f.as(ownMounts, "broken-shell"), "<nil>the sandbox can be set up, but a shell does not run")
}

func TestTerminate(t *testing.T) {
	each(t, func(f *fixture) {
		// It must not block: dash puts off a trap whose signal comes just before a read.
		p, _ := f.background("trap 'exit 7' TERM; echo ready; while :; do sleep 0.01; done", "")
		p.Terminate()
		if code, err := p.Wait(); code != 7 || err != nil {
			f.Errorf("exit %d, %v", code, err)
		}
		p.Terminate()
	}, Landlock, Off)
}
