package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/requestlog"
)

// After any one change to a row, each read gives what it gave before or refuses.
func TestDamageIsRefused(t *testing.T) {
	t.Parallel()
	url, ctx := testpg.URL(t), t.Context()
	s, conn := open(t, url, steady), testpg.Connect(t, url)
	for _, damage := range []string{
		"delete from turnstate_heads where $",
		"update turnstate_heads set seq = 3 where $",
		"update turnstate_heads set seq = 5 where $",
		"update turnstate_heads set seq = 3, digest = (select substring(frame from length(frame) - 31) from turnstate_records where $ and seq = 3) where $",
		"update turnstate_heads set digest = sha256(digest) where $",
		"update turnstate_heads set digest = '' where $",
		"update turnstate_heads set activity = 0 where $",
		"update turnstate_heads set activity = -1 where $",
		"delete from turnstate_records where $",
		"delete from turnstate_records where $ and seq = 4",
		"delete from turnstate_records where $ and seq = 3",
		"delete from turnstate_records where $ and seq = 1",
		"update turnstate_records set frame = '' where $ and seq = 4",
		"update turnstate_records set frame = (select frame from turnstate_records where $ and seq = 2) where $ and seq = 3",
		"update turnstate_records set key = null where $",
		"delete from turnstate_keys where $",
		"update turnstate_keys set seq = 2 where $",
		"update turnstate_keys set seq = 4 where $",
		"update turnstate_keys set key = sha256(key) where $",
	} {
		t.Run(damage, func(t *testing.T) {
			is(t, errOf(conn.Exec(ctx, "delete from turnstate_records; delete from turnstate_heads; delete from turnstate_keys")), nil)
			c, bystander := newChain("s"), newChain("bystander")
			frames := []requestlog.Frame{c.idle(), c.next(requestlog.Running, 1, ""), c.next(requestlog.Running, 1, ""), c.next(requestlog.Unfinished, 0, "")}
			is(t, errors.Join(s.Append(ctx, frames...), s.Append(ctx, bystander.idle())), nil)
			is(t, errOf(conn.Exec(ctx, strings.ReplaceAll(damage, "$", "session = 's'"))), nil)

			sameOrRefused := func(what string, got, want any, err error) {
				if !errors.Is(err, requestlog.ErrDamaged) && (err != nil || got != want) {
					t.Errorf("%s: got %v, %v; want %v or damage", what, got, err, want)
				}
			}
			head, err := s.Head(ctx, "s")
			sameOrRefused("Head", head, requestlog.Head{Checkpoint: c.last, Activity: requestlog.Unfinished}, err)
			f, err := s.Lookup(ctx, requestlog.Key{1})
			sameOrRefused("Lookup", string(f.Bytes()), string(frames[2].Bytes()), err)
			var seqs []requestlog.Seq
			for f, err = range s.Newest(ctx, "s", 4) {
				seqs = append(seqs, f.Seq())
			}
			sameOrRefused("Newest", slices.Equal(seqs, []requestlog.Seq{4, 3, 2, 1}), true, err)
			for _, f := range frames {
				is(t, s.Append(ctx, f), requestlog.ErrMoved)
			}
			is(t, s.Append(ctx, bystander.idle()), nil)
			is(t, s.Check(ctx), requestlog.ErrDamaged)
		})
	}
}

func TestLostKeyDoesNotBeginACleanTurn(t *testing.T) {
	t.Parallel()
	url, ctx := testpg.URL(t), t.Context()
	e, err := engine.New(ctx, open(t, url, steady), engine.Config{})
	is(t, err, nil)
	turn := func(n int) engine.Turn {
		return engine.Turn{Session: "s", Key: requestlog.TurnKey(fmt.Sprint(n)), Workspace: t.TempDir()}
	}
	for n := range 2 {
		seg, err := e.Begin(ctx, turn(n))
		is(t, err, nil)
		is(t, errOf(seg.Finish(ctx, nil)), nil)
	}
	testpg.Exec(t, url, "delete from turnstate_keys")
	is(t, errOf(e.Begin(ctx, turn(0))), requestlog.ErrDamaged)
	is(t, errOf(e.Verify(ctx)), requestlog.ErrDamaged)
}
