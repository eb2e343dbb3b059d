package environment

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/turnstate/turnstate/engine"
)

// A plane answers each scope with a value that names it.
type plane struct {
	revoked Secret
	down    atomic.Bool
	delay   time.Duration
	loads   atomic.Int32
}

func (p *plane) Authorize(_ context.Context, s Scope) error {
	if s.Credential == p.revoked {
		return errors.New("403")
	}
	return nil
}

func (p *plane) Active(context.Context, Scope, string) (ID, string, error) { return "prod", "v1", nil }

func (p *plane) Variables(ctx context.Context, s Scope, id ID) (map[string]string, error) {
	p.loads.Add(1)
	if time.Sleep(p.delay); p.down.Load() {
		return nil, errors.New("503")
	}
	return map[string]string{"DB": string(s.Credential) + "-" + string(id)}, ctx.Err()
}

func TestVariablesLoadUnderTheCallersCredential(t *testing.T) {
	everywhere(t, func(s *site) {
		p := &plane{}
		s.bindings(func(h *Host) { h.Plane = p })
		one, two := Caller{Identity: alice, Credential: "first"}, Caller{Identity: alice, Credential: "second"}
		s.refuses("403", s.signed(Caller{Identity: alice}, s.binding("a", branch, "prod")))
		p.down.Store(true)
		s.refuses("503", s.signed(one, s.binding("a", branch, "prod")))
		p.down.Store(false)
		g := s.run(s.signed(one, s.binding("a", branch, "prod")))
		s.same(g.sees("DB"), "FIRST-PROD")
		s.same(s.run(s.signed(two, s.binding("b", branch, "prod"))).sees("DB"), "SECOND-PROD")
		s.same(s.run(s.signed(one, s.binding("c", branch, ""))).sees("DB"), "OWN")
		s.same(p.loads.Load(), 3)

		g.pause()
		p.revoked = "first" // while its variables are still cached
		s.refuses("403", s.resume(one, "a"))
		log, _ := s.log()
		s.host.cache.flights.Forget("") // waits for the last load to let go of a lock, which fmt reads
		if printed := fmt.Sprintf("%v %#v %+v %#v", two, two, s.host, s.host); strings.Contains(log+printed, "second") {
			s.Fatal(printed)
		}
	})
}

func TestTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache
		p, base := &plane{delay: time.Second}, Scope{"acme", "alice", "p", "one"}
		expect := func(loads int32, err, want error) {
			t.Helper()
			if fmt.Sprint(err) != fmt.Sprint(want) || p.loads.Load() != loads {
				t.Fatalf("got %v after %d loads, want %v after %d", err, p.loads.Load(), want, loads)
			}
		}
		get := func(s Scope, id ID) error {
			values, err := c.get(t.Context(), p, s, id)
			if err == nil && values["DB"] != string(s.Credential)+"-"+string(id) {
				return errors.New("another key's values")
			}
			return err
		}

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := c.get(impatient, p, base, "prod")
		expect(1, err, context.DeadlineExceeded)
		scopes := []Scope{base, {"rival", "alice", "p", "one"}, {"acme", "bob", "p", "one"}, {"acme", "alice", "q", "one"}, {"acme", "alice", "p", "two"}}
		errs := make([]error, 4*len(scopes))
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = get(scopes[i/4], []ID{"prod", "staging"}[i%2]) })
		}
		wg.Wait()
		expect(10, errors.Join(errs...), nil)

		p.down.Store(true)
		time.Sleep(58 * time.Second)
		expect(10, get(base, "prod"), nil)
		time.Sleep(2 * time.Second)
		expect(11, get(base, "prod"), errors.New("503"))
		p.down.Store(false)
		expect(12, get(base, "prod"), nil)
		if len(c.entries) != 1 {
			t.Fatalf("%d entries are kept", len(c.entries))
		}
	})
}

func TestExpiryHoldsOnlyForANewTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "")
		dir, me := s.bindings(), Caller{Identity: alice}
		early, late, expired := s.binding("early", branch, "prod"), s.binding("late", branch, "prod"), s.binding("expired", branch, "prod")
		early.Issued = early.Issued.Add(6 * time.Second)
		s.refuses("before issued", s.signed(me, early))
		time.Sleep(time.Second)
		s.run(s.signed(me, early)).pause()
		time.Sleep(time.Hour + 3*time.Second)
		s.run(s.signed(me, late)).pause()
		time.Sleep(time.Second)
		s.refuses("expired", s.signed(me, expired))

		time.Sleep(24 * time.Hour)
		s.run(s.signed(me, late)).pause() // a retry
		s.run(s.begin(me, engine.Turn{Session: "late", Key: "m1", Workspace: dir, Input: "deploy"})).pause()
		s.run(s.resume(me, "late")).pause()
	})
}
