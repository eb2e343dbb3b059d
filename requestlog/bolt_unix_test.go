//go:build unix

package requestlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/turnstate/turnstate/internal/store/boltfile"
)

const childLog = "TURNSTATE_TEST_CHILD_LOG"

// child returns a command that runs this test again, on the log at path.
func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stderr = append(os.Environ(), childLog+"="+path), os.Stderr
	return cmd
}

// burst is how many frames each append of a child has.
const burst = 10

// appendUntilFailure prints each checkpoint that the store acknowledges.
func appendUntilFailure(t *testing.T, b *Bolt, id SessionID) error {
	h, err := b.Head(t.Context(), id)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	for last := h.Checkpoint; err == nil; {
		frames := make([]Frame, burst)
		for i := range frames {
			frames[i] = sealAfter(last, id, Activity(last.Seq%3), Key{}, 50)
			last = frames[i].Checkpoint()
		}
		if err = b.Append(t.Context(), frames...); err == nil {
			fmt.Println(last)
		}
	}
	return err
}

// holdsAcknowledged requires each session to end at its checkpoint, or one whole
// append later.
func holdsAcknowledged(t *testing.T, path string, acknowledged map[SessionID]Checkpoint) {
	b := openLog(t, path, OpenWrite)
	noError(t, b.Check(t.Context()))
	for id, want := range acknowledged {
		h, err := b.Head(t.Context(), id)
		if err != nil || h.Holder != Nobody || h.Checkpoint.Seq != want.Seq && h.Checkpoint.Seq != want.Seq+burst {
			t.Fatalf("%v was acknowledged, and the head is %v, %v", want, h, err)
		}
		for f, err := range Oldest(t.Context(), b, id, want.Seq-1, want.Seq) {
			if _, bad := (Codec{}).Open(f); err != nil || bad != nil || f.Checkpoint() != want {
				t.Fatalf("%v was acknowledged, and cannot be read: %v, %v", want, err, bad)
			}
		}
		acknowledged[id] = h.Checkpoint
	}
	noError(t, b.Close())
}

func readAcknowledgements(r io.Reader, into map[SessionID]Checkpoint, each func(n int)) (n int) {
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if c := (Checkpoint{}); c.UnmarshalText(lines.Bytes()) == nil {
			into[c.Session] = c
			n++
			each(n)
		}
	}
	return n
}

func TestBoltSurvivesKill(t *testing.T) {
	if path := os.Getenv(childLog); path != "" {
		b := openLog(t, path, OpenCreate)
		var wg sync.WaitGroup
		for i := range 16 {
			wg.Go(func() { t.Error(appendUntilFailure(t, b, SessionID(fmt.Sprint("s", i)))) })
		}
		wg.Wait()
		return
	}
	path, r := filepath.Join(t.TempDir(), "log"), seeded(1)
	acknowledged, kills := map[SessionID]Checkpoint{}, 15
	if os.Getenv("TURNSTATE_LONG") != "" {
		kills = 200
	}
	for range kills {
		cmd, target := child(t, path), 1+r.IntN(400)
		out, err := cmd.StdoutPipe()
		noError(t, errors.Join(err, cmd.Start()))
		readAcknowledgements(out, acknowledged, func(n int) {
			if n == target {
				noError(t, cmd.Process.Kill())
			}
		})
		wantError(t, cmd.Wait(), nil, "killed")
		holdsAcknowledged(t, path, acknowledged)
	}
}

func TestBoltSurvivesAFullDisk(t *testing.T) {
	if path := os.Getenv(childLog); path != "" {
		b := openLog(t, path, OpenCreate)
		var roomy syscall.Rlimit
		noError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
		noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 200 << 10, Max: roomy.Max}))
		full := appendUntilFailure(t, b, "s")
		noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
		wantError(t, full, ErrUncertain, "too large")
		wantError(t, appendUntilFailure(t, b, "other"), ErrUncertain, "too large")
		return
	}
	path, acknowledged := filepath.Join(t.TempDir(), "log"), map[SessionID]Checkpoint{}
	cmd := child(t, path)
	out, err := cmd.StdoutPipe()
	noError(t, errors.Join(err, cmd.Start()))
	n := readAcknowledgements(out, acknowledged, func(int) {})
	if err := cmd.Wait(); err != nil || n == 0 {
		t.Fatalf("the child ended with %v after %d appends", err, n)
	}
	holdsAcknowledged(t, path, acknowledged)
}

func TestBoltFilesArePrivate(t *testing.T) {
	b := newLog(t)
	noError(t, b.Close())
	folder, link := b.Path()+".d", filepath.Join(t.TempDir(), "link")
	noError(t, errors.Join(
		os.Symlink(b.Path(), link), os.Chmod(folder, 0o755),
		os.WriteFile(filepath.Join(folder, "bolt-1"), nil, 0o600), os.WriteFile(filepath.Join(folder, "settings"), nil, 0o600),
	))
	if got := openLog(t, link, OpenCreate).Path(); got != b.Path() {
		t.Errorf("Path is %s, want %s", got, b.Path())
	}
	for path, want := range map[string]fs.FileMode{b.Path(): 0o600, folder: fs.ModeDir | 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v; want mode %v", path, info, err, want)
		}
	}
	if entries, err := os.ReadDir(folder); len(entries) != 1 || entries[0].Name() != "settings" {
		t.Errorf("the folder holds %v, %v; want only the file that is not our leftover", entries, err)
	}
}

func TestBoltRefusesAFileCutWhileOpen(t *testing.T) {
	for _, size := range []int64{0, pageSize, 2 * pageSize} {
		b, l := newLog(t), ledger{}
		l.grow(t, b, seeded(1), 3, 40)
		noError(t, os.Truncate(b.Path(), size))
		wrong, refused := l.compare(t, b)
		noError(t, wrong)
		for _, err := range []error{refused, b.Append(t.Context(), l.next("s0", Idle, Key{}, 0)), b.Check(t.Context()), b.Close()} {
			wantError(t, err, ErrDamaged, "")
		}
	}
}

func TestBoltAcknowledgesNothingOnceItsPathNamesAnotherFile(t *testing.T) {
	for name, lose := range map[string]func(path, link string) error{
		"deleted":          func(path, _ string) error { return os.Remove(path) },
		"moved":            func(path, _ string) error { return os.Rename(path, path+".old") },
		"its folder moved": func(path, _ string) error { return os.Rename(filepath.Dir(path), filepath.Dir(path)+".old") },
		"renamed over":     func(path, _ string) error { return os.Rename(saveLog(t, readFile(t, path)), path) },
		"its link deleted": func(_, link string) error { return os.Remove(link) },
	} {
		for _, midCommit := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", midCommit), func(t *testing.T) {
				created, link, l := newLog(t), filepath.Join(t.TempDir(), "link"), ledger{}
				noError(t, errors.Join(created.Close(), os.Symlink(created.Path(), link)))
				b := openLog(t, link, OpenWrite)
				l.grow(t, b, seeded(1), 1, 3)
				noError(t, b.Info().Confirmer.Confirm(t.Context()))
				if midCommit {
					defer boltfile.Intercept(b.Path(), func(commit func() error) error {
						return errors.Join(commit(), lose(b.Path(), link))
					})()
				} else {
					noError(t, lose(b.Path(), link))
				}
				err := b.Append(t.Context(), l.next("s0", Idle, Key{}, 0))
				wantError(t, err, ErrDamaged, "while it was open")
				if errors.Is(err, ErrUncertain) != midCommit {
					t.Errorf("got %v; only a commit that was written is uncertain", err)
				}
				wantError(t, b.Info().Confirmer.Confirm(t.Context()), ErrDamaged, "while it was open")
			})
		}
	}
}
