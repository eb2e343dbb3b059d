package environment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// A naiveUser is all that the rules say of one user, with -1 for no environment.
type naiveUser struct {
	Identity
	grants [3]Access
	chosen int
	token  Secret // the binding of the last turn, if it had one

	// The unfinished turn, if there is one.
	open, readOnly, denied bool
	at                     int
	// Its running segment, if there is one, and what that was given.
	live  *segment
	value string
}

// usable needs a grant, and the provider's proof.
func (m *simulation) usable(u *naiveUser, i int) bool { return u.grants[i].reads() && i != m.unproven }

// place says where a new turn runs, for a caller who passes that environment.
func (m *simulation) place(u *naiveUser, passed int) (at int, admitted bool) {
	var granted []int
	for i, access := range u.grants {
		if access.reads() {
			granted = append(granted, i)
		}
	}
	switch {
	case u.chosen >= 0 && m.usable(u, u.chosen):
		return u.chosen, true
	case u.chosen < 0 && passed >= 0:
		return passed, m.usable(u, passed)
	case u.chosen < 0 && len(granted) == 1:
		return granted[0], m.usable(u, granted[0])
	}
	return -1, slices.ContainsFunc(granted, func(i int) bool { return m.usable(u, i) })
}

type simulation struct {
	*site
	random *rand.Rand
	ids    []ID
	users  []*naiveUser
	value  string
	moves  int
	seen   map[string]int
	// unproven is the environment for which the provider shows another digest, or -1.
	unproven int
}

func TestRandomMovesAgreeWithANaiveModel(t *testing.T) {
	everywhere(t, func(s *site) {
		m := &simulation{site: s, value: "-", seen: map[string]int{}, unproven: -1}
		s.configure = func(h *Host) { h.Trust, h.Plane, s.provider.alter = trust, &plane{revoked: "revoked"}, m.show }
		s.configure(s.host)
		s.client = answering(negotiation.Deny)
		for i := range 3 {
			m.ids = append(m.ids, s.create(admin, fmt.Sprint(i)))
		}
		for seed := range uint64(3) {
			m.random, m.users = rand.New(rand.NewPCG(seed, 0)), nil
			for i := range 2 {
				m.users = append(m.users, &naiveUser{Identity: Identity{Tenant: "acme", User: fmt.Sprint(seed, "-", i)}, chosen: -1})
			}
			for range 200 {
				m.move()
			}
		}
		for _, event := range []string{
			"began true", "began false", "continued true", "continued false", "switched true", "switched false", "choosing", "bound",
			"began unproven", "continued unproven", "expired", "for other input", "swapped",
		} {
			if m.seen[event] == 0 {
				s.Errorf("no run met %q: %v", event, m.seen)
			}
		}
	})
}

func (m *simulation) show(found []Summary) ([]Summary, error) {
	if found[0].ID == m.id(m.unproven) {
		found[0].Digest = "another"
	}
	return found, nil
}

// spoil returns false, for a start that has this fault. It counts the fault only
// if the start was otherwise sound.
func (m *simulation) spoil(fault string, sound bool) bool {
	if sound {
		m.seen[fault]++
	}
	return false
}

func (m *simulation) move() {
	m.moves++
	u, i := m.users[m.random.IntN(len(m.users))], m.random.IntN(len(m.ids))
	switch roll := m.random.IntN(22); {
	case roll >= 20:
		m.unproven = max(m.random.IntN(5)-2, -1)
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
		want := m.usable(u, i) && !u.denied && (!u.readOnly || u.grants[i] == ReadOnly)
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
	at, want := m.place(u, passed)
	if at >= 0 && at == m.unproven {
		m.spoil("began unproven", u.grants[at].reads())
	}
	if m.random.IntN(2) == 0 {
		b := m.binding(turn.Session, branch, "prod")
		b.Key += requestlog.TurnKey(fmt.Sprint("-", m.moves))
		turn.Key, want = b.Key, want && c.Credential == "good"
		switch m.random.IntN(6) {
		case 0:
			b.Issued, b.Expires, want = b.Issued.Add(-time.Hour), b.Issued.Add(-time.Minute), m.spoil("expired", want)
		case 1:
			b.Input, want = "destroy", m.spoil("for other input", want)
		}
		c.Binding = must(b.Sign(signingKey, "new"))
	}
	if m.start("began", u, want, m.begin(c, turn)) {
		u.open, u.at, u.denied, u.token, u.readOnly = true, at, false, c.Binding, at >= 0 && u.grants[at] == ReadOnly
	}
}

func (m *simulation) continueTurn(u *naiveUser) {
	c := m.caller(u)
	want := u.at < 0 || u.grants[u.at] == ReadWrite || u.grants[u.at] == ReadOnly && u.readOnly
	want = want && (u.token == "" || c.Credential == "good")
	if u.at >= 0 && u.at == m.unproven {
		want = m.spoil("continued unproven", want)
	}
	switch m.random.IntN(5) {
	case 0:
		c.Binding = u.token
	case 1:
		c.Binding, want = must(m.binding(sessionOf(u.Identity), branch, "staging").Sign(signingKey, "new")), m.spoil("swapped", want)
	}
	m.start("continued", u, want, m.resume(c, sessionOf(u.Identity)))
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
	if u.token != "" {
		db = "[masked]"
		m.seen["bound"]++
	}
	got := u.live.shell(`echo $(cat name) ${V--} ${DB--} $(touch file 2>/dev/null && echo false || echo true)`)
	m.same(got, fmt.Sprintf("%d %s %s %v", u.at, u.value, db, u.readOnly))
}
