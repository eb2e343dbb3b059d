package signkey

import (
	"encoding/base64"
	"testing"
)

// The vector is from RFC 8037, appendix A.3.
func TestTheIDIsTheThumbprint(t *testing.T) {
	key, err := base64.RawURLEncoding.DecodeString("11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo")
	if id := ID(key); err != nil || id != "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k" {
		t.Fatal(id, err)
	}
}
