package sandbox

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

func TestGrants(t *testing.T) {
	each(t, func(f *fixture) {
		f.put("../docs/a", "a")
		f.put("../docs/out/b", "b")
		f.put("../one/file", "1")
		f.put("../one/file2", "canary")
		f.allow(tree(f.path("../docs"), read), tree(f.path("../docs/out"), write), exact(f.path("../one/file"), write))
		f.works(`mkdir d; echo x >d/f; mv d/f g; ln g d/h; cat ../docs/a; echo y >../docs/out/c; printf 2 >../one/file
			echo t >$TMPDIR/t; echo z >/dev/null; echo z >/dev/stderr; head -c1 /dev/urandom`)
		f.fails("cat ../outside/secret", "ls $HOME", "ls ../outside", "echo x >../new", "echo x >../docs/a", "rm ../docs/a",
			"cat ../one/file2", "ln -s ../outside/secret l; cat l", "ln ../docs/a hard", "truncate -s0 ../docs/a", "echo x >/dev/new")
		f.holds("../one/file", "2")
		f.holds("../docs/a", "a")
	}, Landlock)
}

func TestGrantOfTheRoot(t *testing.T) {
	each(t, func(f *fixture) {
		f.allow(tree("/", read))
		f.deny(read, "../outside")
		f.works("ls / ..; echo x >f")
		f.fails("cat ../outside/secret", "echo x >../new", fmt.Sprintf("cat /proc/%d/cmdline", os.Getpid()))
	})
}

func TestInexpressibleGrantsGiveLess(t *testing.T) {
	each(t, func(f *fixture) {
		f.must(os.Symlink("outside", f.path("../swapped")))
		for e, want := range map[string]string{
			"../outside/new": "does not exist", "../outside": "is a folder", "../swapped": "symbolic link", "../swapped/secret": "symbolic link",
		} {
			f.allow(exact(f.path(e), write))
			notes := f.works("true").notes
			_, note, _ := strings.Cut(notes, f.path(e)+" is not granted")
			note, _, _ = strings.Cut(note, "\n")
			f.contains(note, want)
		}
		f.fails("echo x >../outside/new", "cat ../outside/secret", "cat ../swapped/secret")
	}, Landlock)
}

func TestDenyInsideGrant(t *testing.T) {
	each(t, func(f *fixture) {
		for _, name := range []string{"state/deep/log", "state/deep/log.d/key", "private/granted/x"} {
			f.put(name, "canary")
		}
		f.put("conf/fixed", "fixed")
		f.allow(tree(f.path("private/granted"), write))
		f.deny(read, "state/deep/log", "state/deep/log.d", "private")
		f.deny(write, "conf/fixed")
		f.works("cat conf/fixed; echo x >f; perl -e 'rename q(f), q(state/deep/f) or die $!'; mkdir conf/d; mv conf/d e")
		f.fails("cat state/deep/log", "cat state/deep/log.d/key", "ls state/deep/log.d", "cat private/granted/x",
			"echo x >state/deep/log", "rm state/deep/log", "chmod 777 state/deep/log", "chmod 777 private",
			"mv state moved", "mv state/deep state/moved", "mv conf moved", "mv ../ws ../tmp/ws",
			"ln state/deep/log hard", "ln conf/fixed hard", "ln conf/fixed conf/hard",
			"echo x >conf/fixed", "echo x >conf/y && mv conf/y conf/fixed", "chmod 600 conf/fixed",
			"umount private", "unshare -Urm true", "ls /dev/.sandbox/pins", "chmod 777 /dev/.sandbox", "ls /proc/1/root/", "ls /proc/1/fd/3/")
		f.holds("state/deep/log", "canary")
		f.holds("conf/fixed", "fixed")
	})
}

func TestMissingDenyCannotBeCreated(t *testing.T) {
	each(t, func(f *fixture) {
		f.deny(read, "later")
		f.deny(write, ".git/hooks", ".git/config")
		f.fails("echo x >later", "mkdir later", "rm later", "ln -sf x later", "mkdir -p .git/hooks", "rm -rf .git", "mv .git moved")
		f.contains(f.works("true").notes, f.path(".git")+" cannot be created")
		f.lists("")

		f.put(".git", "gitdir: elsewhere")
		f.fails("rm .git", "echo x >.git")
		f.holds(".git", "gitdir: elsewhere")

		f.must(os.Remove(f.path(".git")))
		f.must(os.Symlink("real", f.path(".git")))
		f.fails("rm .git")
	})
}

func TestPlaceholdersAreShared(t *testing.T) {
	f := setup(t, Auto)
	f.deny(read, "later")
	long, finish := f.background("", "rm -f later; ! mkdir later")
	f.deny(read, "other")
	crowd := func() {
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() { f.fails("rm -f later; mkdir later", "mkdir other") })
		}
		group.Wait()
	}
	crowd()
	finish()
	if code, err := long.Wait(); code != 0 || err != nil {
		t.Errorf("the long command lost its cover: exit %d, %v", code, err)
	}
	f.lists("")
	crowd()
	f.lists("")
}

func TestReplacedDenyEndsTheCommand(t *testing.T) {
	f := setup(t, Auto)
	f.put("key", "old")
	f.deny(read, "key")
	p, _ := f.background("", "")
	f.put("key.new", "new")
	f.must(os.Rename(f.path("key.new"), f.path("key")))
	_, err := p.Wait()
	f.contains(fmt.Sprint(err), "replaced from outside")
}

func TestLandlockSaysWhatItCannotDeny(t *testing.T) {
	f := setup(t, Landlock)
	f.put("../outside/open", "x")
	f.allow(tree(f.path("../outside"), read))
	f.deny(read, "../outside/secret", "log")
	f.fails("cat ../outside/secret")
	f.contains(f.works("cat ../outside/open").notes, f.path("log")+" is denied, but")
}
