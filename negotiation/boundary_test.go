package negotiation

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// set reads an expansion in short: r:/a is to read the file /a, w:/a/** to write
// that subtree, net the network, and name@resource an action.
func set(text string) (x Expansion) {
	for word := range strings.FieldsSeq(text) {
		if name, resource, isAction := strings.Cut(word, "@"); isAction {
			x.Actions = append(x.Actions, Action{name, resource})
		} else if word == "net" {
			x.Network = true
		} else {
			e := Entry{Path: word[2:], Access: map[byte]Access{'r': Read, 'w': Write}[word[0]], Scope: Exact}
			if dir, all := strings.CutSuffix(e.Path, "/**"); all {
				e.Path, e.Scope = max(dir, "/"), Subtree
			}
			x.Paths = append(x.Paths, e)
		}
	}
	return x
}

func judged(b Boundary, need string) Verdict {
	verdict, _ := b.Judge(set(need))
	return verdict
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		rule, allow, deny, need string
		want                    Verdict
		part                    string
	}{
		{"no need is covered", "", "", "", Covered, ""},
		{"nothing is allowed at first", "", "", "r:/a net d@p", Askable, "r:/a net d@p"},
		{"a subtree covers what is below", "r:/a/**", "", "r:/a r:/a/b r:/a/b/**", Covered, ""},
		{"the root covers everything", "r:/**", "", "r:/a", Covered, ""},
		{"a prefix is not a parent", "w:/a/b/**", "", "r:/a/bc", Askable, "r:/a/bc"},
		{"a file covers nothing below", "r:/a", "", "r:/a/b", Askable, "r:/a/b"},
		{"a file is not its subtree", "r:/a", "", "r:/a/**", Askable, "r:/a/**"},
		{"write includes read", "w:/a", "", "r:/a", Covered, ""},
		{"read does not include write", "r:/a/**", "", "w:/a/b", Askable, "w:/a/b"},
		{"only what is missing is asked for", "r:/a/** net", "", "r:/a/b r:/c net", Askable, "r:/c"},
		{"and no more than once", "", "", "r:/c/d w:/c/** r:/c/e", Askable, "w:/c/**"},
		{"an action matches exactly", "d@p", "", "d@p d@p2 D@p", Askable, "d@p2 D@p"},
		{"a deny beats an allow", "w:/a/b", "r:/a/**", "r:/a/b r:/c", Conflict, "r:/a/b"},
		{"deny-read forbids writing", "w:/a/**", "r:/a/b", "w:/a/b", Conflict, "w:/a/b"},
		{"deny-write leaves readable", "w:/a/**", "w:/a/b", "r:/a/b", Covered, ""},
		{"a denied file cannot be filled as a folder", "w:/a/**", "w:/a/b", "w:/a/b/c", Conflict, "w:/a/b/c"},
		{"a denied path's parent is askable", "", "r:/a/b/**", "r:/a/**", Askable, "r:/a/**"},
		{"a deny has no prefix either", "w:/a/**", "r:/a/b/**", "r:/a/bc", Covered, ""},
		{"the network and actions can be denied", "net d@p", "net d@p", "net d@p", Conflict, "net d@p"},
	} {
		verdict, part := Boundary{Mode: Managed, Allow: set(c.allow), Deny: set(c.deny)}.Judge(set(c.need))
		if verdict != c.want || !part.equal(set(c.part)) {
			t.Errorf("%s: got %s, %s; want %s, %s", c.rule, verdict, part, c.want, set(c.part))
		}
	}
}

func TestPolicy(t *testing.T) {
	for _, c := range []struct {
		rule   string
		stored Mode
		policy Policy
		need   string
		want   Verdict
	}{
		{"it beats a stored grant", Managed, Policy{Deny: set("net")}, "net", Conflict},
		{"a mode must be permitted today", Bypass, Policy{}, "r:/b", Askable},
		{"and that very mode", Bypass, Policy{Modes: []Mode{External}}, "r:/b", Askable},
		{"then there is nothing to negotiate", External, Policy{Modes: []Mode{External}}, "w:/b d@p", Covered},
		{"but a deny holds", Bypass, Policy{Modes: []Mode{Bypass}, Deny: set("r:/b")}, "r:/b", Conflict},
		{"another spelling is another path", Managed, Policy{Deny: set("r:/a/key")}, "r:/a/KEY", Covered},
		{"unless case is folded", Managed, Policy{Deny: set("r:/a/keys"), FoldCase: true}, "r:/a/KEYſ", Conflict},
		{"which never widens a grant", Managed, Policy{FoldCase: true}, "r:/A/key", Askable},
	} {
		if got := judged(c.policy.Over(Boundary{Mode: c.stored, Allow: set("w:/a/** net")}), c.need); got != c.want {
			t.Errorf("%s: got %s, want %s", c.rule, got, c.want)
		}
	}
}

func TestHowLongAGrantLasts(t *testing.T) {
	const need = "r:/a/b"
	for decision, want := range map[Decision]string{
		//         now     after a call, after the turn, after a revocation
		Allow:     "covered covered covered askable",
		AllowTurn: "covered covered askable askable",
		AllowOnce: "covered askable askable askable",
		Deny:      "askable askable askable askable",
		"":        "askable askable askable askable",
	} {
		b := Boundary{Mode: Managed}.Grant(set("w:/a/**"), decision)
		got := fmt.Sprintf("%s %s %s %s",
			judged(b, need), judged(b.Spend(set(need)), need), judged(b.AfterTurn(), need), judged(b.Revoke(set("r:/a")), need))
		if got != want {
			t.Errorf("%q: got %s, want %s", decision, got, want)
		}
	}
}

func TestGrantsForOneCall(t *testing.T) {
	b := Boundary{Allow: set("r:/lasting"), Once: []Expansion{set("w:/a/** net"), set("net"), set("r:/lasting d@p")}}
	for _, c := range []struct {
		rule, need string
		left       int
		permit     string
	}{
		{"one that is not relied on is kept", "r:/lasting", 3, "r:/lasting"},
		{"a call gets its need, not the whole grant", "r:/a/b", 2, "r:/lasting r:/a/b"},
		{"of two that would do, one is spent", "net", 2, "r:/lasting net"},
		{"a need may rely on several", "net d@p", 1, "r:/lasting net d@p"},
	} {
		permit := b.For(set(c.need))
		if left := len(b.Spend(set(c.need)).Once); left != c.left || !permit.Equal(Boundary{Allow: set(c.permit)}) {
			t.Errorf("%s: %d are left, and the call gets %v", c.rule, left, permit)
		}
	}
}

func TestRevokeAndLift(t *testing.T) {
	b := Boundary{Allow: set("w:/a/b r:/a/c/** r:/ab net d@p d@q"), Deny: set("r:/x/** w:/x/y net")}
	for rule, c := range map[string]struct {
		got  Expansion
		want string
	}{
		"revoking takes all at or below a path": {b.Revoke(set("r:/a")).Allow, "r:/ab net d@p d@q"},
		"but nothing above it":                  {b.Revoke(set("r:/a/c/d net d@p")).Allow, "w:/a/b r:/a/c/** r:/ab d@q"},
		"and no deny entry":                     {b.Revoke(set("r:/x net")).Deny, "r:/x/** w:/x/y net"},
		"lifting takes only the very path":      {b.Lift(set("w:/x net")).Deny, "w:/x/y"},
	} {
		if !c.got.equal(set(c.want)) {
			t.Errorf("%s: got %s, want %s", rule, c.got, set(c.want))
		}
	}
}

var someSet = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields(
	"r:/a/** w:/a/** r:/a/b w:/a/b r:/a/b/** w:/a/b/c r:/ab w:/** net d@p d@q")), 0, 3),
	func(words []string) Expansion { return set(strings.Join(words, " ")) })

func TestLawsOfABoundary(t *testing.T) {
	for seed := range 2000 {
		x := rapid.SliceOfN(someSet, 6, 6).Example(seed)
		b, need := Boundary{Allow: x[0], Turn: x[1], Once: x[2:4:4], Deny: x[4]}, x[5]
		before := fmt.Sprint(b)
		covered := func(b Boundary, x Expansion) bool {
			verdict, _ := b.Judge(x)
			return verdict == Covered
		}
		verdict, part := b.Judge(need)
		for law, holds := range map[string]bool{
			"what is missing would do":           verdict != Askable || covered(b.Grant(part, AllowOnce), need),
			"no grant mends a conflict":          verdict != Conflict || !covered(b.Grant(need, Allow), need),
			"a grant takes nothing away":         covered(b.Grant(need, Allow), x[0]) || !covered(b, x[0]),
			"narrowing covers nothing new":       verdict == Covered || !covered(b.Revoke(x[1]).Forbid(x[2]).Spend(x[3]).AfterTurn(), need),
			"a permit covers its need":           verdict != Covered || covered(b.For(need), need),
			"a permit is within the boundary":    verdict != Covered || !covered(b.For(need), x[2]) || covered(b, x[2]),
			"no method writes into its receiver": fmt.Sprint(b) == before,
		} {
			if !holds {
				t.Fatalf("it is not so that %s, for %v and the need %s", law, b, need)
			}
		}
	}
}
