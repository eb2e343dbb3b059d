package environment

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A naiveUser is all that the rules say of one user, with -1 for no environment.
type naiveUser struct {
	Identity
	grants [3]Access
	chosen int

	// The unfinished turn, if there is one.
	open, readOnly, denied, bound bool
	at                            int
	// Its running segment, if there is one, and what that was given.
	live  *segment
	value string
}

// place says where a new turn runs, for a caller who passes that environment.
func (u *naiveUser) place(passed int) (at int, admitted bool) {
	var granted []int
	for i, access := range u.grants {
		if access.reads() {
			granted = append(granted, i)
		}
	}
	switch {
	case u.chosen >= 0 && u.grants[u.chosen].reads():
		return u.chosen, true
	case u.chosen < 0 && passed >= 0:
		return passed, u.grants[passed].reads()
	case u.chosen < 0 && len(granted) == 1:
		return granted[0], true
	}
	return -1, len(granted) > 0
}

type simulation struct {
	*site
	random *rand.Rand
	ids    []ID
	users  []*naiveUser
	value  string
	moves  int
	seen   map[string]int
}

func TestRandomMovesAgreeWithANaiveModel(t *testing.T) {
	everywhere(t, func(s *site) {
		s.configure = func(h *Host) { h.Trust, h.Plane = trust, &plane{revoked: "revoked"} }
		s.configure(s.host)
		s.client = answering(negotiation.Deny)
		m := &simulation{site: s, value: "-", seen: map[string]int{}}
		for i := range 3 {
			m.ids = append(m.ids, s.create(admin, fmt.Sprint(i)))
		}
		for seed := range uint64(3) {
			m.random, m.users = rand.New(rand.NewPCG(seed, 0)), nil
			for i := range 2 {
				m.users = append(m.users, &naiveUser{Identity: Identity{Tenant: "acme", User: fmt.Sprint(seed, "-", i)}, chosen: -1})
			}
			for range 150 {
				m.move()
			}
		}
		for _, event := range []string{
			"began true", "began false", "continued true", "continued false", "switched true", "switched false", "choosing", "bound",
		} {
			if m.seen[event] == 0 {
				s.Errorf("no run met %q: %v", event, m.seen)
			}
		}
	})
}

func (m *simulation) move() {
	m.moves++
	u, i := m.users[m.random.IntN(len(m.users))], m.random.IntN(len(m.ids))
	switch roll := m.random.IntN(20); {
	case roll < 4:
		if access := []Access{NoAccess, ReadOnly, ReadWrite}[m.random.IntN(3)]; access != NoAccess || u.grants[i] != "" {
			m.grant(m.ids[i], u.Identity, access)
			u.grants[i] = access
		}
	case roll < 5:
		m.value = fmt.Sprint("V", m.moves)
		m.set(admin, Layer{}, false, "V="+m.value)
	case roll < 6:
		m.restart()
		for _, u := range m.users {
			u.live = nil
		}
	case u.live == nil && u.open && roll < 17:
		m.continueTurn(u)
	case u.live == nil:
		m.beginTurn(u, m.random.IntN(4)-1)
	case roll < 11:
		want := u.grants[i].reads() && !u.denied && (!u.readOnly || u.grants[i] == ReadOnly)
		if m.agree("switched", strings.Contains(u.live.switchTo(m.ids[i]), `"ok":true`), want) {
			u.chosen = i
		}
	case roll < 12 && u.at >= 0 && !u.denied:
		m.holds(u.live.call("request_boundary", askNetwork), "denied")
		u.denied = true
	case roll < 15:
		m.probe(u)
		u.live.pause()
		u.live = nil
	default:
		m.probe(u)
		m.same(u.live.finish().Choice.Environment, m.id(u.chosen))
		u.live, u.open = nil, false
	}
}

func (m *simulation) id(i int) ID {
	if i < 0 {
		return ""
	}
	return m.ids[i]
}

func (m *simulation) agree(event string, got, want bool) bool {
	m.Helper()
	if m.seen[fmt.Sprint(event, " ", got)]++; got != want {
		m.Fatalf("move %d: %s is %v", m.moves, event, got)
	}
	return got
}

func (m *simulation) caller(u *naiveUser) Caller {
	return Caller{Identity: u.Identity, Project: m.project(), Credential: []Secret{"revoked", "good", "good"}[m.random.IntN(3)]}
}

func (m *simulation) start(event string, u *naiveUser, want bool, start func() (*Place, error)) bool {
	m.Helper()
	before, _ := m.store.Head(m.Context(), sessionOf(u.Identity)) // zero if there is none
	place, err := start()
	if !m.agree(event, err == nil, want) {
		after, _ := m.store.Head(m.Context(), sessionOf(u.Identity))
		m.holds(err, "admission_refused")
		m.same(after, before)
		return false
	}
	g := m.run(func() (*Place, error) { return place, nil })
	u.live, u.value = &g, m.value
	return true
}

func (m *simulation) beginTurn(u *naiveUser, passed int) {
	c, turn := m.caller(u), engine.Turn{Session: sessionOf(u.Identity), Input: "deploy"}
	c.Environment = m.id(passed)
	at, want := u.place(passed)
	bound := m.random.IntN(3) == 0
	if bound {
		b := m.binding(turn.Session, branch, "prod")
		b.Key += requestlog.TurnKey(fmt.Sprint("-", m.moves))
		turn.Key = b.Key
		c.Binding, want = must(b.Sign(signingKey, "new")), want && c.Credential == "good"
	}
	if m.start("began", u, want, m.begin(c, turn)) {
		u.open, u.at, u.denied, u.bound, u.readOnly = true, at, false, bound, at >= 0 && u.grants[at] == ReadOnly
	}
}

func (m *simulation) continueTurn(u *naiveUser) {
	c := m.caller(u)
	want := u.at < 0 || u.grants[u.at] == ReadWrite || u.grants[u.at] == ReadOnly && u.readOnly
	m.start("continued", u, want && (!u.bound || c.Credential == "good"), m.resume(c, sessionOf(u.Identity)))
}

// probe asks a real process where it is, what it was given and if it can write.
func (m *simulation) probe(u *naiveUser) {
	m.Helper()
	if u.at < 0 {
		m.seen["choosing"]++
		m.same(u.live.offered(), []string{listTool, activeTool, switchTool})
		return
	}
	db := "-"
	if u.bound {
		db = "[masked]"
		m.seen["bound"]++
	}
	got := u.live.shell(`echo $(cat name) ${V--} ${DB--} $(touch file 2>/dev/null && echo false || echo true)`)
	m.same(got, fmt.Sprintf("%d %s %s %v", u.at, u.value, db, u.readOnly))
}
