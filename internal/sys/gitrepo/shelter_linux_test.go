package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/placeholder"
	"github.com/turnstate/turnstate/negotiation"
)

const personsConfig = "[core]\n\tpager = less\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newGitDir makes a repository in the folder sub of a new workspace.
func newGitDir(t *testing.T) (workspace, dir string) {
	workspace, err := paths.Resolve("", t.TempDir())
	dir = workspace + "/sub/.git"
	must(t, errors.Join(err, os.MkdirAll(dir+"/objects", 0o755), os.Mkdir(dir+"/refs", 0o755),
		os.WriteFile(dir+"/HEAD", nil, 0o644), os.WriteFile(dir+"/config", []byte(personsConfig), 0o644)))
	return workspace, dir
}

func shelterIn(dir string) (*Shelter, error) {
	folder, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	return &Shelter{[]*os.File{folder}}, hold(folder, true)
}

func wantRestored(t *testing.T, dir, config string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	text, err := os.ReadFile(dir + "/config")
	if got := strings.Join(names, " "); got != "HEAD config objects refs" || string(text) != config {
		t.Fatalf("the folder holds %s, and the config %q (%v); want %q", got, text, err, config)
	}
}

// A git that followed the link just before it went must fail, or have its change kept.
func TestAChangeThatMeetsTheReturnIsNotLost(t *testing.T) {
	_, dir := newGitDir(t)
	want, followed := personsConfig, dir+"/"+paths.SheltersConfig
	for round := range 100 {
		s, err := shelterIn(dir)
		must(t, err)
		var git sync.WaitGroup
		var released atomic.Bool
		git.Go(func() {
			for paths.Actual(dir+"/config") == followed && !released.Load() {
				runtime.Gosched()
			}
			lock, err := os.OpenFile(followed+".lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
			for errors.Is(err, fs.ErrExist) && !released.Load() {
				lock, err = os.OpenFile(followed+".lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
			}
			if err != nil {
				return
			}
			_, err = lock.WriteString(strconv.Itoa(round))
			if errors.Join(err, lock.Close(), os.Rename(followed+".lock", followed)) == nil {
				want = strconv.Itoa(round)
			}
		})
		s.Release()
		released.Store(true)
		git.Wait()
		restoreAt(dir) // a git that failed may have left its lock
		wantRestored(t, dir, want)
	}
}

func TestACommandAfterACrashIsSheltered(t *testing.T) {
	for name, left := range map[string]string{"in the shelter": paths.Shelter, "in the retired shelter": retired} {
		t.Run(name, func(t *testing.T) {
			_, dir := newGitDir(t)
			must(t, errors.Join(os.Mkdir(dir+"/"+left, 0o755),
				unix.Mknod(dir+"/"+left+"/config.lock", placeholder.Blank, 0), unix.Mknod(dir+"/config.lock", placeholder.Blank, 0)))
			s, err := shelterIn(dir)
			must(t, err)
			if !sheltered(s.folders[0]) {
				t.Error("the config was not sheltered")
			}
			s.Release()
			wantRestored(t, dir, personsConfig)
		})
	}
}

// One host's workspace holds a repository that is another host's workspace.
func TestAnotherHostsMovesAreNotTakenForACommands(t *testing.T) {
	workspace, dir := newGitDir(t)
	b := negotiation.Boundary{Mode: negotiation.Managed}.Grant(negotiation.Expansion{Paths: []negotiation.Entry{writeDenied(workspace)}}, negotiation.Allow)
	var other sync.WaitGroup
	var done atomic.Bool
	other.Go(func() {
		for !done.Load() {
			if s, _ := shelterIn(dir); s != nil { // on a loaded machine, its wait for the lock may run out
				s.Release()
			}
		}
	})
	for range 30 {
		if notes := Survey(workspace).Watch(b, new(Made)).Disarm(); notes != nil {
			t.Error(notes)
			break
		}
		if got, err := paths.Resolve(dir, "config"); got != dir+"/config" {
			t.Errorf("the config resolves to %q, %v", got, err)
		}
	}
	done.Store(true)
	other.Wait()
	wantRestored(t, dir, personsConfig)
}
