package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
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
	waiters, errs := make([]waiter, held), make([]error, crowd)
	var wg sync.WaitGroup
	for w := range crowd {
		wg.Go(func() {
			for n := w; n < held && errs[w] == nil; n += crowd {
				waiters[n], errs[w] = b.leavePending(eng, sessionOf(n))
			}
		})
	}
	wg.Wait()
	private, privateErr := resident("RssAnon")
	mapped, mappedErr := resident("RssFile")
	if err := errors.Join(append(errs, privateErr, mappedErr)...); err != nil {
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
