// Package signkey keeps the Ed25519 keys of bindings in PEM files, as OpenSSL
// and Node write them.
package signkey

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

// maxFile stops at a file that cannot be a key.
const maxFile = 64 << 10

// ID returns the key's JWK thumbprint (RFC 7638).
func ID(key ed25519.PublicKey) string {
	encode := base64.RawURLEncoding.EncodeToString
	sum := sha256.Sum256(fmt.Appendf(nil, `{"crv":"Ed25519","kty":"OKP","x":%q}`, encode(key)))
	return encode(sum[:])
}

// Generate writes a new pair of keys, and replaces no file.
func Generate(privatePath, publicPath string) (ed25519.PublicKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	privateDER, privateErr := x509.MarshalPKCS8PrivateKey(private)
	publicDER, publicErr := x509.MarshalPKIXPublicKey(public)
	if err := errors.Join(privateErr, publicErr); err != nil {
		return nil, err
	}
	if err := write(privatePath, 0o600, "PRIVATE KEY", privateDER); err != nil {
		return nil, err
	}
	if err := write(publicPath, 0o644, "PUBLIC KEY", publicDER); err != nil {
		return nil, errors.Join(err, os.Remove(privatePath))
	}
	return public, nil
}

func write(path string, mode os.FileMode, kind string, der []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(f, &pem.Block{Type: kind, Bytes: der}), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Private reads a PKCS #8 key.
func Private(path string) (ed25519.PrivateKey, error) {
	return read[ed25519.PrivateKey](path, "private", x509.ParsePKCS8PrivateKey)
}

// Public reads a PKIX key.
func Public(path string) (ed25519.PublicKey, error) {
	return read[ed25519.PublicKey](path, "public", x509.ParsePKIXPublicKey)
}

func read[K ~[]byte](path, kind string, parse func([]byte) (any, error)) (K, error) {
	text, err := textfile.Read(path, maxFile)
	if err != nil {
		return nil, fmt.Errorf("reading the %s key: %w", kind, err)
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, err := parse(block.Bytes)
		if key, ok := parsed.(K); ok && err == nil {
			return key, nil
		}
	}
	return nil, fmt.Errorf(`%s is not an Ed25519 %s key in PEM; "turnstate binding keygen" makes one`, path, kind)
}
