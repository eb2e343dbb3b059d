package acceptance

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/input/keyfile"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/internal/upkeep"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/toolruntime"
)

// The files there are never made again: every later release must read them.
const format1, format2, format3 = "../../../testdata/format1/", "../../../testdata/format2/", "../../../testdata/format3/"

func (w world) golden(name string) []byte {
	data, err := os.ReadFile(name)
	w.must(err)
	return data
}

// A goldenLog is a log, its export and its replay, in files whose names start with name.
type goldenLog struct {
	name     string
	keyed    bool
	sessions []requestlog.SessionID
	kinds    int // of record
}

// each checks the log as a file and as an import of its export, and hands each on.
func (g goldenLog) each(t *testing.T, then func(w world, log requestlog.Store, key []byte)) {
	for _, from := range []string{"file", "export"} {
		t.Run(filepath.Base(g.name)+" "+from, func(t *testing.T) {
			w := newWorld(t)
			key, err := keyfile.Read(format1 + "key")
			w.must(err)
			if !g.keyed {
				key = nil
			}
			codec, err := requestlog.NewCodec(key)
			w.must(err)
			job, export := &upkeep.Job{Codec: codec}, w.golden(g.name+".export.jsonl")
			if from == "file" {
				err = os.WriteFile(w.log(), w.golden(g.name+".db"), 0o600)
			} else {
				_, err = job.Import(t.Context(), upkeep.Target{Path: w.log()}, bytes.NewReader(export))
			}
			w.must(err)
			log, err := requestlog.OpenBolt(w.log(), requestlog.OpenWrite)
			w.must(err)
			defer log.Close()

			var again bytes.Buffer
			w.must(job.Export(t.Context(), log, &again))
			want(w, "the export is the same", bytes.Equal(again.Bytes(), export), true)
			g.sameReplay(w, log, codec)
			then(w, log, key)
		})
	}
}

func TestFormat1(t *testing.T) {
	sessions := []requestlog.SessionID{"chat", "crashed", "left", "old"}
	goldenLog{format1 + "plain", false, sessions, 17}.each(t, world.goesOn)
	goldenLog{format1 + "keyed", true, sessions, 17}.each(t, world.goesOn)
}

// sameEvent allows a later release to add fields to an event, and to reword its prose.
func (w world) sameEvent(e event.Event, line []byte) {
	var got, frozen map[string]any
	text, err := json.Marshal(e)
	w.must(errors.Join(err, json.Unmarshal(text, &got), json.Unmarshal(line, &frozen)))
	delete(frozen, "why")
	delete(frozen, "message")
	for field, value := range frozen {
		want(w, field+" of "+string(text), got[field], value)
	}
}

func (g goldenLog) sameReplay(w world, log requestlog.Store, codec requestlog.Codec) {
	lines, kinds := slices.Collect(bytes.Lines(w.golden(g.name+".replay.jsonl"))), map[reflect.Type]bool{}
	for _, id := range g.sessions {
		head, err := log.Head(w.Context(), id)
		w.must(err)
		replay := event.NewReplay(codec, id, func(e event.Event) {
			w.sameEvent(e, lines[0])
			lines = lines[1:]
		})
		w.must(replay.Advance(w.Context(), log, head.Checkpoint.Seq))
		replay.Conclude()
		for f, err := range log.Newest(w.Context(), id, head.Checkpoint.Seq) {
			r, openErr := codec.Open(f)
			w.must(errors.Join(err, openErr))
			kinds[reflect.TypeOf(r.Body)] = true
			again, err := codec.Seal(r)
			w.must(err)
			const stamp, digest = 3, len(requestlog.Digest{}) // only the format version, and so the digest, may differ
			want(w, "a record that is read and sealed again", again.Bytes()[stamp:len(again.Bytes())-digest], f.Bytes()[stamp:len(f.Bytes())-digest])
		}
	}
	want(w, "events left", len(lines), 0)
	want(w, "kinds of record", len(kinds), g.kinds)
}

// goesOn recovers the log, and writes to it.
func (w world) goesOn(log requestlog.Store, key []byte) {
	ctx := w.Context()
	eng, err := engine.New(ctx, log, engine.Config{Key: key})
	w.must(err)
	crashed, err := eng.Summary(ctx, "crashed")
	w.must(err)
	want(w, "the crash's closure", crashed.Request.Outcome.Closure, negotiation.HostRestarted)
	chat, err := eng.Summary(ctx, "chat")
	w.must(err)
	want(w, "the denial's reason", chat.Denial.Reason, "Not that folder.")

	retried, err := eng.Begin(ctx, engine.Turn{Session: "chat", Key: "first", Input: "Ship it."})
	w.must(err)
	result, _ := retried.Result()
	want(w, "a retried key's status", result.Status, negotiation.PermissionHandoff)
	last, err := toolruntime.Reply(result.Message)
	w.must(err)
	want(w, "its last words", last.Text(), "Shipped once.")

	seg, err := eng.Begin(ctx, engine.Turn{Session: "chat", Workspace: filepath.Join(w.dir, "work"), Input: "Go on."})
	w.must(err)
	rt, err := toolruntime.New(seg, toolruntime.Config{})
	w.must(err)
	prompt, err := rt.Next(ctx)
	w.must(err)
	want(w, "messages in the history", len(prompt.Messages), 11)
	_, err = eng.Verify(ctx)
	w.must(err)
}
