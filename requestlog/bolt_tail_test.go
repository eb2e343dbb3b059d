package requestlog

import (
	"strconv"
	"testing"
)

func TestBoltRemembersOnlyRunningAndUnindexedSessions(t *testing.T) {
	b, l := newLog(t), ledger{}
	noError(t, b.Append(t.Context(), l.next("running", Running, Key{}, 1)))
	for n := range 17 {
		id := SessionID(strconv.Itoa(n))
		frames := []Frame{sealAfter(l.head(id), id, Idle, Key{1, byte(n)}, 1)}
		for len(frames) < maxTail/8 {
			frames = append(frames, sealAfter(frames[len(frames)-1].Checkpoint(), id, Idle, Key{}, 1))
		}
		noError(t, b.Append(t.Context(), frames...))
		noError(t, b.Wait(t.Context(), id, 0))
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if heads, keys, waits := len(b.tail.heads), len(b.tail.keys), b.waiters.Len(); heads > 9 || keys > 8 || waits > 0 {
		t.Errorf("it keeps %d heads, %d keys and %d waits", heads, keys, waits)
	}
	if b.tail.heads["running"].Holder != Self {
		t.Error("the head of a running session must be read from the file")
	}
}
