// Package keyfile reads a log's HMAC key.
package keyfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// maxKey stops at a file that cannot be a key, such as /dev/urandom itself.
const maxKey = 64 << 10

// Read returns the file's bytes, without what an editor adds around them: a
// byte-order mark and white space.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the key: %w", err)
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxKey+1))
	if err != nil {
		return nil, fmt.Errorf("reading the key: %w", err)
	}
	key := bytes.Trim(bytes.TrimPrefix(raw, []byte("\ufeff")), " \t\r\n")
	if len(key) == 0 || len(raw) > maxKey {
		return nil, fmt.Errorf("the key file %s is empty or over %d bytes; put 32 random bytes in it", path, maxKey)
	}
	return key, nil
}
