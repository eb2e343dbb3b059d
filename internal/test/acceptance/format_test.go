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
const format1 = "../../../testdata/format1/"

func (w world) golden(name string) []byte {
	data, err := os.ReadFile(format1 + name)
	w.must(err)
	return data
}

func TestFormat1(t *testing.T) {
	key, err := keyfile.Read(format1 + "key")
	if err != nil {
		t.Fatal(err)
	}
	for name, key := range map[string][]byte{"plain": nil, "keyed": key} {
		for _, from := range []string{"file", "export"} {
			t.Run(name+" "+from, func(t *testing.T) {
				w := newWorld(t)
				codec, err := requestlog.NewCodec(key)
				w.must(err)
				job, export := &upkeep.Job{Codec: codec}, w.golden(name+".export.jsonl")
				if from == "file" {
					err = os.WriteFile(w.log(), w.golden(name+".db"), 0o600)
				} else {
					_, err = job.Import(t.Context(), upkeep.Target{Path: w.log()}, bytes.NewReader(export))
				}
				w.must(err)
				log, err := requestlog.OpenBolt(w.log(), requestlog.OpenWrite)
				w.must(err)
				defer log.Close()

				var again bytes.Buffer
				_, err = job.Export(t.Context(), log, &again)
				w.must(err)
				want(w, "the export is the same", bytes.Equal(again.Bytes(), export), true)
				w.sameReplay(log, codec, w.golden(name+".replay.jsonl"))
				w.goesOn(log, key)
			})
		}
	}
}

// sameReplay allows a later release to add fields to an event, and to reword its prose.
func (w world) sameReplay(log requestlog.Store, codec requestlog.Codec, golden []byte) {
	lines, kinds := slices.Collect(bytes.Lines(golden)), map[reflect.Type]bool{}
	for _, id := range []requestlog.SessionID{"chat", "crashed", "left", "old"} {
		head, err := log.Head(w.Context(), id)
		w.must(err)
		replay := event.NewReplay(codec, id, func(e event.Event) {
			var got, frozen map[string]any
			text, err := json.Marshal(e)
			w.must(errors.Join(err, json.Unmarshal(text, &got), json.Unmarshal(lines[0], &frozen)))
			delete(frozen, "why")
			delete(frozen, "message")
			for field, value := range frozen {
				want(w, field+" of "+string(text), got[field], value)
			}
			lines = lines[1:]
		})
		w.must(replay.Advance(w.Context(), log, head.Checkpoint.Seq))
		replay.Conclude()
		for f, err := range log.Newest(w.Context(), id, head.Checkpoint.Seq) {
			r, openErr := codec.Open(f)
			w.must(errors.Join(err, openErr))
			kinds[reflect.TypeOf(r.Body)] = true
		}
	}
	want(w, "events left", len(lines), 0)
	want(w, "kinds of record", len(kinds), 17)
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
