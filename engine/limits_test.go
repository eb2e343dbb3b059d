package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
)

func TestPastALimitTheRefusalNamesItAndStoresNothing(t *testing.T) {
	r := newRig(t)
	id := strings.Repeat("i", 256)
	session := requestlog.SessionID(id)
	seg := r.begin(session, requestlog.TurnKey(id))
	head := r.summary(session).Head
	refused := func(limit int, err error) {
		t.Helper()
		if want := fmt.Sprint("over the limit of ", limit); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
	huge := make([]byte, 14<<20+1)

	_, err := r.Begin(r.ctx, r.turn(session+"i", ""))
	refused(256, err)
	_, err = r.Begin(r.ctx, r.turn("s", requestlog.TurnKey(id+"i")))
	refused(256, err)
	_, err = r.Begin(r.ctx, engine.Turn{Session: "s", Workspace: r.workspace, Input: string(huge)})
	refused(14<<20, err)
	_, err = seg.Step(nil, engine.Intent{Tool: "t", Ref: id + "i"})
	refused(256, err)
	_, err = seg.Step(nil, engine.Intent{Tool: "t", Args: huge[:4<<20+1]})
	refused(4<<20, err)
	_, err = seg.Step(huge)
	refused(14<<20, err)
	_, err = seg.Finish(r.ctx, huge)
	refused(14<<20, err)
	refused(14<<20, seg.ReplaceHistory(r.ctx, huge))
	refused(14<<20, r.Steer(r.ctx, session, string(huge)))
	r.same(r.summary(session).Head == head, "true")

	calls, err := seg.Step(nil, engine.Intent{Tool: "t", Ref: id, Args: huge[:4<<20]})
	r.ok(err)
	refused(14<<20, calls[0].Finish(r.ctx, "", huge))
	r.ok(calls[0].Finish(r.ctx, "", huge[1:]))
	r.restart()
}

func TestTheNumberOfRoundsIsTheHosts(t *testing.T) {
	r := newRig(t)
	r.config = engine.Config{Rounds: 1}
	r.restart()
	seg := r.begin("s", "")
	_, err := seg.Ask(r.ctx, mayI("prod"), nil)
	r.same(verdictOf(err), "closed")
	_, err = seg.Step(nil)
	r.is(err, engine.ErrFinal)
}
