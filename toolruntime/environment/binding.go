package environment

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/requestlog"
)

// A Binding is a signed token that permits one turn and says which variables it
// gets.
type Binding struct {
	Issuer  string
	Project string // the audience
	Session requestlog.SessionID
	Key     requestlog.TurnKey // the subject
	Input   string             // only its digest is signed
	Issued  time.Time
	Expires time.Time
	Source  Source
	// Environment, if set, is the id whose variables the turn gets. It does not
	// choose the turn's workspace.
	Environment ID
}

// A Source is what a bound turn runs.
type Source struct {
	Kind SourceKind `json:"kind"`
	// Name is that of the branch, or of the named environment.
	Name string `json:"name,omitempty"`
	// Release is the release, or the named environment's active one.
	Release string `json:"release,omitempty"`
}

// SourceKind is a kind of [Source].
type SourceKind string

// The kinds of source.
const (
	FromBranch      SourceKind = "branch"
	FromRelease     SourceKind = "release"
	FromEnvironment SourceKind = "environment"
)

type claims struct {
	jwt.RegisteredClaims
	Session     requestlog.SessionID `json:"session"`
	Input       string               `json:"input_sha256"`
	Source      Source               `json:"source"`
	Environment ID                   `json:"environment_id,omitempty"`
}

func inputDigest(input string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(input))) }

// Sign returns the binding as a compact JWS.
func (b Binding) Sign(key ed25519.PrivateKey, keyID string) (Secret, error) {
	c := claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer: b.Issuer, Audience: []string{b.Project}, Subject: string(b.Key),
			IssuedAt: jwt.NewNumericDate(b.Issued), ExpiresAt: jwt.NewNumericDate(b.Expires),
		},
		Session: b.Session, Input: inputDigest(b.Input), Source: b.Source, Environment: b.Environment,
	}
	if err := cmp.Or(c.validate(), checkName("the key id", keyID)); err != nil {
		return "", err
	}
	if len(key) != ed25519.PrivateKeySize {
		return "", errors.New("the key is not an Ed25519 private key")
	}
	t := jwt.NewWithClaims(jwt.SigningMethodEdDSA, c)
	t.Header["kid"] = keyID
	token, err := t.SignedString(key)
	if err = cmp.Or(err, checkSize(token)); err != nil {
		return "", err
	}
	return Secret(token), nil
}

func checkSize(token string) error {
	if len(token) > maxToken {
		return fmt.Errorf("it is %d bytes, over the limit of %d", len(token), maxToken)
	}
	return nil
}

func (c claims) validate() error {
	switch {
	case len(c.Audience) != 1 || c.Audience[0] == "":
		return errors.New("the audience must be one project")
	case c.IssuedAt == nil || c.ExpiresAt == nil || c.IssuedAt.Unix() <= 0 || !c.ExpiresAt.After(c.IssuedAt.Time):
		return errors.New("it needs a time of issue, and a later one of expiry")
	case c.Environment != "" && c.Environment.validate() != nil:
		return c.Environment.validate()
	}
	var source error
	switch s := c.Source; s.Kind {
	case FromBranch:
		source = checkName("the branch", s.Name)
	case FromRelease:
		source = checkName("the release", s.Release)
	case FromEnvironment:
		source = cmp.Or(checkName("the environment's name", s.Name), checkName("the release", s.Release), c.Environment.validate())
	default:
		source = errors.New("the source must be a branch, a release or an environment")
	}
	return cmp.Or(checkName("the issuer", c.Issuer), c.Session.Validate(), requestlog.TurnKey(c.Subject).Validate(), source)
}

// Trust says whose bindings a host honours. The zero Trust honours none.
type Trust struct {
	Issuer string
	// Keys are by key id. To rotate, trust the old and the new for a while.
	Keys map[string]ed25519.PublicKey
	// Required refuses every turn that has no binding.
	Required bool
}

// TurnOf returns the session and the turn key of a token that a trusted key has
// signed. It admits nothing: [Host.Begin] checks the rest. Its error is a
// [*lineage.Parked].
func (t Trust) TurnOf(token Secret) (requestlog.SessionID, requestlog.TurnKey, error) {
	b, err := t.open(token)
	if b == nil {
		return "", "", refused(cmp.Or(err, errUnbound))
	}
	return b.Session, requestlog.TurnKey(b.Subject), nil
}

// A storedBinding is a verified binding, as the turn's first record holds it.
type storedBinding struct {
	claims
	KeyID string `json:"kid"`
	Token string `json:"token_digest"`
}

func tokenDigest(token Secret) string { return digest("binding", strings.TrimSpace(string(token))) }

// unread keeps a token's claims as bytes until its signature has been checked.
type unread struct {
	jwt.RegisteredClaims // stay empty
	payload              []byte
}

func (u *unread) UnmarshalJSON(payload []byte) error {
	u.payload = append(u.payload[:0], payload...)
	return nil
}

// open verifies a token, if there is one, and only then reads it.
func (t Trust) open(token Secret) (*storedBinding, error) {
	if token == "" {
		return nil, nil
	}
	b := &storedBinding{Token: tokenDigest(token)}
	payload, err := t.verify(strings.TrimSpace(string(token)), &b.KeyID)
	if err == nil {
		err = json.Unmarshal(payload, &b.claims)
	}
	if err = cmp.Or(err, b.validate()); err == nil && b.Issuer != t.Issuer {
		err = fmt.Errorf("its issuer is %q, not %q", b.Issuer, t.Issuer)
	}
	if err != nil {
		return nil, badBinding(err)
	}
	return b, nil
}

func (t Trust) verify(token string, keyID *string) ([]byte, error) {
	if err := checkSize(token); err != nil {
		return nil, err
	}
	var sealed unread
	_, err := jwt.ParseWithClaims(token, &sealed, func(token *jwt.Token) (any, error) {
		*keyID, _ = token.Header["kid"].(string)
		if _, ok := token.Header["crit"]; ok {
			return nil, errors.New("it has critical extensions, and none is supported")
		}
		if key := t.Keys[*keyID]; *keyID != "" && key != nil {
			return key, nil
		}
		return nil, fmt.Errorf("no trusted key has the id %.64q", *keyID)
	}, jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	return sealed.payload, err
}

func badBinding(cause error) error {
	return forbidden("the binding is refused: %v; have a new one signed", cause)
}

// admits returns an error unless b is valid for this turn now. A session has each turn key
// once, so b can admit no second turn.
func (b *storedBinding) admits(t engine.Turn) error {
	err := jwt.NewValidator(jwt.WithLeeway(skew), jwt.WithIssuedAt()).Validate(b.claims)
	switch {
	case err != nil:
	case t.Session != b.Session:
		err = errors.New("it is for another session")
	case string(t.Key) != b.Subject:
		err = errors.New("it is for another turn key")
	case inputDigest(t.Input) != b.Input:
		err = errors.New("it is for other input")
	default:
		return nil
	}
	return badBinding(err)
}

func (b *storedBinding) checkAudience(p pass) error {
	project, err := p.project()
	if err == nil && b.Audience[0] != project {
		err = badBinding(fmt.Errorf("its audience is the project %q, not %q", b.Audience[0], project))
	}
	return err
}
