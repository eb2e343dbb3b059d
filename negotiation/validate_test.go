package negotiation

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	type validator interface{ Validate() error }
	long := func(n int) string { return strings.Repeat("x", n) }
	ask := func(text string) Question { return Question{set(text), "why"} }
	for i, c := range []struct {
		value validator
		want  string // in the error; empty for none
	}{
		{ask("r:/a w:/** r:C:/a net d@"), ""},
		{ask(""), "asks for no path"},
		{Question{set("net"), " \n"}, "no justification"},
		{Question{set("net"), long(maxText)}, ""},
		{Question{set("net"), long(maxText + 1)}, "over the limit of 4096"},
		{ask(strings.Repeat("r:/a d@p ", maxEntries/2)), ""},
		{ask(strings.Repeat("r:/a d@p ", maxEntries/2) + "r:/b"), "over the limit of 32"},
		{ask("r:/" + long(maxPath-1)), ""},
		{ask("r:/" + long(maxPath)), "over the limit of 4096"},
		{ask("r:a"), "absolute and clean"},
		{ask("r:/a/../b"), "absolute and clean"},
		{ask("r:/a r:/b/"), "paths[1]"},
		{ask("r:/a\x00"), "no NUL"},
		{ask("r:/\xff"), "UTF-8"},
		{ask("x:/a"), "access must be"},
		{Expansion{Paths: []Entry{{Path: "/a", Access: Read}}}, "scope must be"},
		{ask("@p"), "the name is empty"},
		{Answer{Decision: Deny}, ""},
		{Answer{}, "is not allow"},
		{Answer{Decision: "closed"}, "is not allow"},
		{Answer{Decision: Allow, Reason: long(maxText + 1)}, "the reason"},
		{Boundary{Mode: External}, ""},
		{Boundary{}, "the mode must be"},
		{Boundary{Mode: Managed, Once: []Expansion{set("r:a")}}, "absolute"},
		{Boundary{Mode: Managed, Deny: set(strings.Repeat("r:/"+long(4000)+" ", 300))}, "over the limit of 1048576"},
	} {
		if err := c.value.Validate(); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}
