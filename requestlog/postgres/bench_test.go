package postgres_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/testpg"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// BenchmarkCycle64 sets a request and its answer, through the engine, against two
// prepared single-row inserts. Each session's inserts have a connection of their own.
func BenchmarkCycle64(b *testing.B) {
	const sessions = 64
	url, ctx := testpg.URL(b), b.Context()
	e := host(b, url, steady)
	testpg.Exec(b, url, "create table bare (id bigserial primary key, frame bytea)")
	segments, conns := make([]*engine.Segment, sessions), make([]*pgx.Conn, sessions)
	for i := range sessions {
		segments[i], conns[i] = begin(b, e, requestlog.SessionID(fmt.Sprint("s", i))), testpg.Connect(b, url)
	}
	rate := func(cycle func(session int) error) float64 {
		var wg sync.WaitGroup
		var started atomic.Int64
		start := time.Now()
		for i := range sessions {
			wg.Go(func() {
				for started.Add(1) <= int64(b.N) {
					if err := cycle(i); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		wg.Wait()
		return float64(b.N) / time.Since(start).Seconds()
	}
	frame := make([]byte, 300)
	bare := rate(func(i int) (err error) {
		for n := 0; n < 2 && err == nil; n++ {
			_, err = conns[i].Exec(ctx, "insert into bare (frame) values ($1)", frame)
		}
		return err
	})
	b.ResetTimer()
	allow := answering(negotiation.Allow)
	var asked atomic.Int64
	ours := rate(func(i int) error {
		action := negotiation.Action{Name: "deploy", Resource: fmt.Sprint(asked.Add(1))}
		_, err := segments[i].Ask(ctx, negotiation.Question{
			Expansion: negotiation.Expansion{Actions: []negotiation.Action{action}}, Justification: "to ship",
		}, allow)
		return err
	})
	b.StopTimer()
	b.ReportMetric(ours, "cycles/s")
	b.ReportMetric(bare, "bare-cycles/s")
	b.ReportMetric(ours/bare, "ratio")
}
