package upkeep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deniedLog makes a log whose sessions each end on a denial, so that losing any
// last record would wash one away. It finishes the turns of the first few.
func deniedLog(t testing.TB, sessions, finished int) (path string) {
	ctx, dir := t.Context(), t.TempDir()
	path = filepath.Join(dir, "log.db")
	eng, err := engine.Open(ctx, path, engine.Config{})
	must(t, err)
	no := engine.ClientFunc(func(context.Context, lineage.Request) (negotiation.Answer, error) {
		return negotiation.Answer{Decision: negotiation.Deny}, nil
	})
	for i := range sessions {
		seg, err := eng.Begin(ctx, engine.Turn{Session: requestlog.SessionID(fmt.Sprint("s", i)), Workspace: dir, Input: strings.Repeat("x", 2000)})
		must(t, err)
		if outcome, _ := seg.Ask(ctx, negotiation.Question{Expansion: negotiation.Expansion{Network: true}, Justification: "why"}, no); outcome.Class != negotiation.Denied {
			t.Fatal(outcome)
		}
		if i < finished {
			_, err = seg.Finish(ctx, nil)
			must(t, err)
		}
	}
	must(t, eng.Close())
	return path
}

func open(t testing.TB, path string, mode requestlog.OpenMode) *requestlog.Bolt {
	t.Helper()
	log, err := requestlog.OpenBolt(path, mode)
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func exportOf(t testing.TB, path string) []byte {
	t.Helper()
	var b bytes.Buffer
	log := open(t, path, requestlog.OpenRead)
	err := new(Job).Export(t.Context(), log, &b)
	must(t, errors.Join(err, log.Close()))
	return b.Bytes()
}

func TestSalvageKeepsADenialOrBarsItsSession(t *testing.T) {
	const sessions, page = 6, 4096
	whole, err := os.ReadFile(deniedLog(t, sessions, 0))
	must(t, err)
	images, random := [][]byte{whole}, rand.New(rand.NewPCG(1, 2))
	for at := 0; at < len(whole); at += page {
		zeroed := slices.Clone(whole)
		clear(zeroed[at : at+page])
		images = append(images, whole[:at], zeroed)
	}
	for len(images) < 120 {
		if at := random.IntN(len(whole)); whole[at] != 0 {
			images = append(images, slices.Concat(whole[:at], []byte{whole[at] ^ 1<<random.IntN(8)}, whole[at+1:]))
		}
	}
	dir, kept, barred := t.TempDir(), 0, 0
	for i, image := range images {
		from, to := filepath.Join(dir, "damaged"), filepath.Join(dir, fmt.Sprint(i))
		must(t, os.WriteFile(from, image, 0o600))
		did, err := new(Job).Salvage(t.Context(), from, to)
		if errors.Is(err, requestlog.ErrDamaged) && i > 0 {
			continue
		}
		must(t, err)
		if did.Sessions < sessions && !did.Nameless || i == 0 && len(did.Barred) > 0 {
			t.Errorf("image %d: %+v", i, did)
		}
		eng, err := engine.Open(t.Context(), to, engine.Config{ReadOnly: true})
		must(t, err)
		for s, err := range eng.Sessions(t.Context(), requestlog.Idle) {
			switch must(t, err); {
			case s.Parked != nil && s.Parked.Reason == lineage.SessionSalvaged:
				barred++
			case s.Denial != nil:
				kept++
			default:
				t.Errorf("image %d: session %s lost its denial", i, s.Session)
			}
		}
		_, err = eng.Verify(t.Context())
		must(t, errors.Join(err, eng.Close()))
	}
	if kept < barred || barred == 0 {
		t.Errorf("%d sessions were kept and %d barred", kept, barred)
	}
}

func TestAnExportIsImportedWholeOrNotAtAll(t *testing.T) {
	export := exportOf(t, deniedLog(t, 2, 1))
	lines := slices.Collect(bytes.Lines(export))
	for i := range lines {
		for how, changed := range map[string][][]byte{
			"dropped":  slices.Delete(slices.Clone(lines), i, i+1),
			"repeated": slices.Insert(slices.Clone(lines), i, lines[i]),
			"cut":      lines[:i],
		} {
			path := filepath.Join(t.TempDir(), "new.db")
			_, err := new(Job).Import(t.Context(), Target{Path: path}, bytes.NewReader(bytes.Join(changed, nil)))
			if left, _ := os.ReadDir(filepath.Dir(path)); err == nil || len(left) > 0 {
				t.Errorf("line %d %s: %v, leaving %v", i+1, how, err, left)
			}
		}
	}
	path := filepath.Join(t.TempDir(), "new.db")
	saved := "\ufeff" + strings.ReplaceAll(string(export), "\n", "\r\n\r\n")
	_, err := new(Job).Import(t.Context(), Target{Path: path}, strings.NewReader(saved))
	if must(t, err); !bytes.Equal(exportOf(t, path), export) {
		t.Error("the log came back different")
	}
}

// An import that is accepted holds only records of the original.
func FuzzImport(f *testing.F) {
	export := exportOf(f, deniedLog(f, 1, 1))
	f.Add(export)
	f.Fuzz(func(t *testing.T, text []byte) {
		path := filepath.Join(t.TempDir(), "new.db")
		if did, err := new(Job).Import(t.Context(), Target{Path: path}, bytes.NewReader(text)); err == nil && did.Added > 0 {
			if lines := bytes.Count(exportOf(t, path), []byte("\n")); lines != did.Added+2 {
				t.Fatalf("it added %d records, and the log exports %d lines", did.Added, lines)
			}
		}
	})
}

func TestPruningGivesTheSpaceBack(t *testing.T) {
	path, job := deniedLog(t, 100, 99), new(Job)
	size := func() int64 {
		info, err := os.Stat(path)
		must(t, err)
		return info.Size()
	}
	before, log := size(), open(t, path, requestlog.OpenWrite)
	heads, err := job.Prunable(t.Context(), log, time.Now())
	must(t, err)
	did, err := job.Prune(t.Context(), log, heads)
	if must(t, err); did.Sessions != 99 || size() > before/2 {
		t.Errorf("pruned %+v, from %d bytes to %d", did, before, size())
	}
}

func TestLegacyRowsOfManySessions(t *testing.T) {
	rows, target := []byte("session_id,request_id\n"), Target{Path: filepath.Join(t.TempDir(), "log.db")}
	for i := range 3 * (maxOpen + 1) { // each session comes round again after it was forgotten
		rows = fmt.Appendf(rows, "s%d,r%d\n", i%(maxOpen+1), i/(maxOpen+1)%2)
	}
	did, err := new(Job).ImportLegacy(t.Context(), target, bytes.NewReader(rows))
	if must(t, err); did != (Imported{Added: 2 * (maxOpen + 1), Present: maxOpen + 1}) {
		t.Errorf("got %+v", did)
	}
}

func TestAKilledJobLeavesTheOldFileWhole(t *testing.T) {
	if path := os.Getenv("UPKEEP_LOG"); path != "" {
		_, err := new(Job).ImportLegacy(t.Context(), Target{Store: open(t, path, requestlog.OpenWrite)}, os.Stdin)
		t.Fatal(err)
	}
	path := deniedLog(t, 2, 0)
	before, job := exportOf(t, path), exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	job.Env = append(os.Environ(), "UPKEEP_LOG="+path)
	in, err := job.StdinPipe()
	must(t, errors.Join(err, job.Start()))
	_, err = io.WriteString(in, "session_id,request_id,justification\n")
	for i := 0; i < 1000 && err == nil; i++ { // enough for the job to commit some
		_, err = fmt.Fprintf(in, "s0,r%d,%s\n", i, strings.Repeat("x", 10_000))
	}
	must(t, errors.Join(err, job.Process.Kill()))
	if job.Wait() == nil || !bytes.Equal(exportOf(t, path), before) {
		t.Fatal("the job finished, or changed the log")
	}
	open(t, path, requestlog.OpenWrite)
	if left, err := os.ReadDir(path + ".d"); err != nil || len(left) != 1 { // its witness
		t.Errorf("the next writer left %v, %v", left, err)
	}
}

func TestPruningRemovesOnlyAFolderThatAnEngineNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), fmt.Sprint("turnstate-", os.Getuid()), "documents")
	if err := errors.Join(os.MkdirAll(dir, 0o700), removeTempDir(dir), removeTempDir(filepath.Dir(dir))); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); err != nil {
		t.Error(err)
	}
}

func TestEveryJobSeesTheJournalOfAKilledHost(t *testing.T) {
	ctx, dir, path := t.Context(), t.TempDir(), deniedLog(t, 2, 1)
	eng, err := engine.Open(ctx, path, engine.Config{})
	must(t, err)
	must(t, errors.Join(eng.Steer(ctx, "s1", "first"), eng.Steer(ctx, "s1", "only in the journal")))
	image, err := os.ReadFile(path)
	must(t, errors.Join(err, eng.Close()))
	killed, backup, salvaged := filepath.Join(dir, "killed"), filepath.Join(dir, "backup"), filepath.Join(dir, "salvaged")
	must(t, os.WriteFile(killed, image, 0o600))

	var job Job
	_, err = job.Salvage(ctx, killed, salvaged)
	reader := open(t, killed, requestlog.OpenRead)
	must(t, errors.Join(err, new(Job).Backup(ctx, reader, backup, nil), reader.Close()))
	for _, copied := range []string{killed, backup, salvaged} {
		if !bytes.Equal(exportOf(t, copied), exportOf(t, path)) {
			t.Errorf("%s does not hold the records of the log", filepath.Base(copied))
		}
	}

	log := open(t, killed, requestlog.OpenWrite)
	finished, err := job.Prunable(ctx, log, time.Now())
	must(t, err)
	did, err := job.Prune(ctx, log, finished)
	must(t, errors.Join(err, log.Close()))
	got, gotErr := open(t, killed, requestlog.OpenRead).Head(ctx, "s1")
	want, wantErr := open(t, path, requestlog.OpenRead).Head(ctx, "s1")
	must(t, errors.Join(gotErr, wantErr))
	if did.Sessions != 1 || got != want {
		t.Errorf("after pruning %+v, the other session is at %v, not %v", did, got, want)
	}
}
