package main

import (
	"errors"
	"fmt"
	"time"
)

const heldReplies = 1000

// wakes times answers with a thousand replies held, and with only one.
func (b *bench) wakes(g *gate) error {
	if !b.wants(wakeP50ByHeld, wakeP99ByHeld) {
		return nil
	}
	alone, err := g.timeWakes("alone", 1, heldReplies)
	if err != nil {
		return err
	}
	crowded, err := g.timeWakes("crowded", heldReplies, heldReplies)
	if err != nil {
		return err
	}
	b.report(wakeP50ByHeld, quantile(crowded, 0.5), quantile(alone, 0.5))
	b.report(wakeP99ByHeld, quantile(crowded, 0.99), quantile(alone, 0.99))
	return nil
}

// A heldAsk is a pending call whose agent waits for the reply.
type heldAsk struct {
	call    gatedCall
	replied chan error
	at      time.Time // set before replied gets its value
}

// timeWakes returns the milliseconds from sending each answer until its agent has
// the reply. Before each answer it tops the held replies up.
func (g *gate) timeWakes(name string, held, answers int) (ms []float64, _ error) {
	var asks []*heldAsk
	for n := 0; len(ms) < answers || len(asks) > 0; {
		timed := len(ms) < answers
		for ; timed && len(asks) < held; n++ {
			a, err := g.hold(gatedTurn{fmt.Sprint(name, "-", n), "message"}, len(asks))
			if err != nil {
				return nil, err
			}
			asks = append(asks, a)
		}
		a, start := asks[0], time.Now()
		if err := g.approve(a.call); err != nil {
			return nil, err
		}
		if err := <-a.replied; err != nil {
			return nil, err
		}
		if timed {
			ms = append(ms, milliseconds(a.at.Sub(start)))
		}
		asks = asks[1:]
	}
	return ms, nil
}

// hold returns once the server holds one more reply than it did.
func (g *gate) hold(turn gatedTurn, held int) (*heldAsk, error) {
	beginErr := g.begin(turn)
	call, err := g.ask(turn, 0, 0)
	if err := errors.Join(beginErr, err); err != nil {
		return nil, err
	}
	a := &heldAsk{call: call, replied: make(chan error, 1)}
	go func() {
		woken, err := g.ask(turn, 0, 30)
		a.at = time.Now()
		if err == nil && woken.State != "allowed" {
			err = fmt.Errorf("a held reply said %q", woken.State)
		}
		a.replied <- err
	}()
	for start := time.Now(); g.log.waiting.Load() <= int64(held); time.Sleep(20 * time.Microsecond) {
		if time.Since(start) > 30*time.Second {
			return nil, fmt.Errorf("the server holds only %d replies", g.log.waiting.Load())
		}
	}
	return a, nil
}
