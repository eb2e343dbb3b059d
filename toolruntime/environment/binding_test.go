package environment

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testenv"
	"github.com/turnstate/turnstate/requestlog"
)

var (
	signingKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	otherKey   = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
	trust      = Trust{Issuer: "plane", Keys: map[string]ed25519.PublicKey{
		"new": signingKey.Public().(ed25519.PublicKey), "old": otherKey.Public().(ed25519.PublicKey),
	}}
	branch = Source{Kind: FromBranch, Name: "main"}
)

// bindings makes this a host that trusts the keys, where alice owns the project
// that it returns, with variables for the ids prod and staging.
func (s *site) bindings(more ...func(*Host)) string {
	s.plain(append(more, func(h *Host) { h.Trust = trust })...)
	dir := s.project()
	must(s.host.SetOwner(s.Context(), admin, dir, "alice"))
	s.set(admin, Layer{}, false, "S=shared")
	s.set(alice, Layer{Project: dir}, false, "PLAIN=own\nDB=own")
	s.set(alice, Layer{Project: dir}, true, "TOKEN=owntoken")
	s.set(alice, Layer{dir, "prod"}, false, "DB=prod-db")
	s.set(alice, Layer{dir, "staging"}, true, "DB=staging-db\nSTAGING=yes")
	return dir
}

func (s *site) binding(session requestlog.SessionID, source Source, id ID) Binding {
	return Binding{
		Issuer: "plane", Project: s.project(), Session: session, Key: "m1", Input: "deploy",
		Issued: time.Now(), Expires: time.Now().Add(time.Hour), Source: source, Environment: id,
	}
}

func (s *site) signed(c Caller, b Binding) func() (*Place, error) {
	c.Binding = must(b.Sign(signingKey, "new"))
	return s.begin(c, engine.Turn{Session: b.Session, Key: b.Key, Workspace: s.project(), Input: "deploy"})
}

func TestABindingGivesItsOwnVariablesOnly(t *testing.T) {
	everywhere(t, func(s *site) {
		dir, me := s.bindings(), Caller{Identity: alice}
		sees := func(session requestlog.SessionID, source Source, id ID) string {
			s.Helper()
			return s.run(s.signed(me, s.binding(session, source, id))).sees("S", "PLAIN", "TOKEN", "DB", "STAGING")
		}
		s.same(sees("a", branch, "prod"), "SHARED OWN OWNTOKEN PROD-DB -")
		s.same(sees("b", branch, ""), "SHARED OWN - OWN -")
		s.same(sees("c", Source{Kind: FromRelease, Release: "v1"}, ""), "SHARED OWN - OWN -")
		s.refuses("saved none", s.signed(me, s.binding("d", branch, "unknown")))
		for _, who := range []Identity{bob, admin, rival} {
			s.refuses("does not own", s.signed(Caller{Identity: who}, s.binding("d", branch, "prod")))
		}
		s.refuses("could check a credential", s.signed(Caller{Identity: alice, Credential: "x"}, s.binding("d", branch, "prod")))

		named := Source{Kind: FromEnvironment, Name: "Staging", Release: "v1"}
		s.refuses("none of that name", s.signed(me, s.binding("d", named, "staging")))
		s.check(s.host.Activate(s.Context(), alice, Layer{dir, "staging"}, "Staging", "v1"))
		s.refuses("signed id and release", s.signed(me, s.binding("d", named, "prod")))
		s.same(sees("d", named, "staging"), "SHARED OWN OWNTOKEN STAGING-DB YES")

		s.restart()
		s.check(s.host.Activate(s.Context(), alice, Layer{dir, "staging"}, "Staging", "v2"))
		s.refuses("signed id and release", s.resume(me, "d"))
		s.same(s.run(s.resume(me, "a")).shell("echo $DB"), "[masked]")
		log, _ := s.log()
		if s.holds(log, `"environment_id":"prod"`); strings.Contains(log, "prod-db") || strings.Contains(log, "eyJhbGci") {
			s.Fatal("the log holds a value or a token")
		}
	})
}

func TestBadTokensAreRefused(t *testing.T) {
	everywhere(t, func(s *site) {
		dir := s.bindings()
		turn := engine.Turn{Session: "s", Key: "m1", Workspace: dir, Input: "deploy"}
		refuses := func(why string, token Secret) {
			s.Helper()
			s.refuses(why, s.begin(Caller{Identity: alice, Binding: token}, turn))
		}
		good := s.binding("s", branch, "prod")
		for why, edit := range map[string]func(*Binding){
			"expired":            func(b *Binding) { b.Issued, b.Expires = time.Now().Add(-time.Hour), time.Now().Add(-6*time.Second) },
			"used before issued": func(b *Binding) { b.Issued = time.Now().Add(30 * time.Minute) },
			"audience":           func(b *Binding) { b.Project = s.top },
			"issuer":             func(b *Binding) { b.Issuer = "other" },
			"another session":    func(b *Binding) { b.Session = "t" },
			"another turn key":   func(b *Binding) { b.Key = "m2" },
			"other input":        func(b *Binding) { b.Input = "deploy " },
		} {
			b := good
			edit(&b)
			refuses(why, must(b.Sign(signingKey, "new")))
		}
		refuses("no trusted key", must(good.Sign(signingKey, "retired")))
		refuses("signature is invalid", must(good.Sign(otherKey, "new")))

		token := must(good.Sign(otherKey, "old"))
		parts := strings.Split(string(token), ".")
		payload := must(base64.RawURLEncoding.DecodeString(parts[1]))
		swapped := base64.RawURLEncoding.EncodeToString(bytes.Replace(payload, []byte("prod"), []byte("staging"), 1))
		refuses("signature is invalid", Secret(parts[0]+"."+swapped+"."+parts[2]))
		refuses("malformed", Secret(parts[0]+"."+parts[1]))
		refuses("malformed", " \n")
		refuses("over the limit", token+Secret(strings.Repeat("A", maxToken)))

		forge := func(method jwt.SigningMethod, key any, edit func(header, claims map[string]any)) Secret {
			claims := jwt.MapClaims{}
			s.check(json.Unmarshal(payload, &claims))
			t := jwt.NewWithClaims(method, claims)
			t.Header["kid"] = "new"
			edit(t.Header, claims)
			return Secret(must(t.SignedString(key)))
		}
		refuses("method none", forge(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, func(_, _ map[string]any) {}))
		refuses("method HS256", forge(jwt.SigningMethodHS256, []byte(trust.Keys["new"]), func(_, _ map[string]any) {}))
		refuses("no trusted key", forge(jwt.SigningMethodEdDSA, signingKey, func(h, _ map[string]any) { delete(h, "kid") }))
		refuses("critical", forge(jwt.SigningMethodEdDSA, signingKey, func(h, _ map[string]any) { h["crit"] = []string{"b64"} }))
		for _, claim := range []string{"iss", "aud", "sub", "iat", "exp", "session", "input_sha256", "source"} {
			refuses("binding is refused", forge(jwt.SigningMethodEdDSA, signingKey, func(_, c map[string]any) { delete(c, claim) }))
		}

		// It admits its own turn, and then no other.
		caller := Caller{Identity: alice, Binding: token + "\r\n"}
		first := s.run(s.begin(caller, turn)).finish()
		again, over := must(s.begin(caller, turn)()).Segment.Result()
		s.same([]any{over, again.Checkpoint}, []any{true, first.Checkpoint})
		turn.Key = "m2"
		refuses("another turn key", token)
	})
}

func TestAContinuationKeepsItsBinding(t *testing.T) {
	everywhere(t, func(s *site) {
		dir, me := s.bindings(), Caller{Identity: alice}
		s.run(s.begin(me, engine.Turn{Session: "unbound", Key: "m1", Workspace: dir, Input: "deploy"})).pause()
		s.refuses("cannot take another", s.signed(me, s.binding("unbound", branch, "prod")))
		s.run(s.signed(me, s.binding("s", branch, "prod"))).pause()
		s.refuses("cannot take another", s.signed(me, s.binding("s", branch, "staging")))
		s.refuses("cannot take another", s.resume(Caller{Identity: alice, Binding: must(s.binding("s", branch, "staging").Sign(signingKey, "new"))}, "s"))

		s.host.Trust = Trust{Required: true}
		s.refuses("only turns that have a signed binding", s.begin(me, engine.Turn{Session: "new", Workspace: dir}))
		s.refuses("only turns that have a signed binding", s.resume(me, "unbound"))
		_, err := s.engine.Begin(s.Context(), engine.Turn{Session: "new", Workspace: dir})
		s.holds(err, "through the environment's host")
		g := s.run(s.resume(me, "s"))
		s.same(g.sees("DB"), "PROD-DB")
		g.pause()

		must(s.host.SetOwner(s.Context(), admin, dir, "bob"))
		s.refuses("does not own", s.resume(me, "s"))
	})
}

func TestATokenFromNodeVerifies(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		testenv.Skip(t, "there is no node")
	}
	const signer = `
		const crypto = require("crypto"), now = Math.floor(Date.now() / 1000)
		const {publicKey, privateKey} = crypto.generateKeyPairSync("ed25519")
		const body = [{kid: "node", alg: "EdDSA"}, {
			iss: "plane", aud: process.argv[1], sub: "m1", session: "s", iat: now, exp: now + 3600,
			input_sha256: crypto.createHash("sha256").update("déploy").digest("hex"),
			source: {kind: "branch", name: "main"}, environment_id: "prod",
		}].map(part => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")
		console.log(publicKey.export({format: "jwk"}).x, body + "." + crypto.sign(null, Buffer.from(body), privateKey).toString("base64url"))`
	everywhere(t, func(s *site) {
		dir := s.bindings()
		key, token, _ := strings.Cut(string(must(exec.Command("node", "-e", signer, dir).Output())), " ")
		s.host.Trust.Keys = map[string]ed25519.PublicKey{"node": must(base64.RawURLEncoding.DecodeString(key))}
		s.same(s.run(s.begin(Caller{Identity: alice, Binding: Secret(token)}, engine.Turn{Session: "s", Key: "m1", Workspace: dir, Input: "déploy"})).sees("DB"), "PROD-DB")
	})
}
