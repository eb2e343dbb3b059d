package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
)

const held = 10_000

// hold measures in a process of its own, whose memory is only the host's.
func (b *bench) hold() error {
	f, err := b.fixture()
	if err != nil {
		return err
	}
	return b.child("hold", f.big).Run()
}

// holdPending leaves a request pending in each of many sessions, and then times
// each answer, from Engine.Answer until its turn has woken.
func (b *bench) holdPending(eng *engine.Engine) error {
	waiters := make([]waiter, held)
	err := together(crowd, func(w int) (err error) {
		for n := w; n < held && err == nil; n += crowd {
			waiters[n], err = b.leavePending(eng, sessionOf(n))
		}
		return err
	})
	private, privateErr := resident("RssAnon")
	mapped, mappedErr := resident("RssFile")
	if err := errors.Join(err, privateErr, mappedErr); err != nil {
		return err
	}
	ms := make([]float64, held)
	for n, w := range waiters {
		start := time.Now()
		if _, err := eng.Answer(b.ctx, w.request, negotiation.Answer{Decision: negotiation.AllowTurn, By: "ada"}); err != nil {
			return err
		}
		if err := <-w.woken; err != nil {
			return err
		}
		ms[n] = milliseconds(time.Since(start))
	}
	return json.NewEncoder(os.Stdout).Encode(struct {
		Name    string  `json:"name"`
		P50     float64 `json:"p50_ms"`
		P99     float64 `json:"p99_ms"`
		Private float64 `json:"resident_private_mib"`
		Mapped  float64 `json:"resident_mapped_mib"`
	}{"hold_10000", quantile(ms, 0.5), quantile(ms, 0.99), private, mapped})
}

func resident(kind string) (mib float64, _ error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, after, _ := strings.Cut(string(status), kind+":")
	_, err = fmt.Sscan(after, &mib)
	return mib / 1024, err
}
