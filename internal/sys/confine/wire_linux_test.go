package confine

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
)

// FuzzSpec checks that a spec arrives as it was sent, so that no text in one
// field can become another, such as a grant.
func FuzzSpec(f *testing.F) {
	f.Add("echo a=b", "allow=write subtree /", "/a b/c=d\n", true)
	f.Add("", "", "", false)
	f.Fuzz(func(t *testing.T, arg, env, path string, flag bool) {
		if strings.Contains(arg+env+path, "\x00") {
			return // refused before it is sent
		}
		want := Spec{Level: Namespaces, Args: []string{arg, env}, Env: []string{env}, Dir: path, Self: flag, Network: !flag, ABI: len(arg),
			Proxy: flag, Tmp: path, Links: []Link{{path, env}, {arg, path}}, Blank: []string{env}, powers: len(env),
			Allow: []negotiation.Entry{{Path: path, Access: negotiation.Read, Scope: negotiation.Exact}},
			Deny:  []negotiation.Entry{{Path: arg, Access: negotiation.Write, Scope: negotiation.Subtree}}}
		var wire bytes.Buffer
		if err := send(&wire, want.encode()...); err != nil {
			t.Fatal(err)
		}
		fields, err := receive(&wire)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(fields); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

// FuzzReceive checks that whatever is received is, byte for byte, what sending it gives.
func FuzzReceive(f *testing.F) {
	for _, seed := range []string{"\x00\x00\x00\x08ended\x000\x00", "\x00\x00\x00\x09cut", "\xff\xff\xff\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		fields, err := receive(r)
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := send(&again, fields...); err != nil || !bytes.Equal(again.Bytes(), data[:len(data)-r.Len()]) {
			t.Errorf("%q was received as %q (%v)", data, fields, err)
		}
	})
}
