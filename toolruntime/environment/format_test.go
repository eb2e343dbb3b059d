package environment

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// frozen holds what the first release wrote. It is never written again.
const frozen = "../../testdata/format1/settings/"

const frozenID ID = "env-89649bec4fcb"

func frozenSite(t *testing.T) *site {
	s := &site{T: t, top: t.TempDir()}
	s.check(os.CopyFS(s.path("log.d/settings"), os.DirFS(frozen+"folder")))
	s.check(errors.Join(os.Chmod(s.path("log.d"), 0o700), os.Chmod(s.path("log.d/settings"), 0o700)))
	settings := must(File(s.path("log")))
	s.host = &Host{Settings: settings, Provider: Local(settings, s.path("environments")), Trust: trust}
	return s
}

func TestFrozenEnvironmentsStillOpen(t *testing.T) {
	s := frozenSite(t)
	// Only one that is proved can be unavailable. Its folder was not kept.
	dev := Environment{ID: frozenID, Name: "dev", Backend: "local", Status: Unavailable, CanRead: true}
	list, choice, err := s.host.Environments(t.Context(), alice)
	s.check(err)
	s.same(list, []Environment{dev})
	s.same(choice, Choice{frozenID, 1})
	s.same(must(s.host.Create(t.Context(), alice, "again", "dev-key")), dev)
}

func TestFrozenAdmissionsStillGetTheirVariables(t *testing.T) {
	s := frozenSite(t)
	read := func(name string) []byte { return must(os.ReadFile(frozen + name)) }
	s.same(must(decodeAdmission(read("choosing.json"))), admission{Tenant: "acme", User: "bob", Choosing: true})

	got := must(decodeAdmission(read("admission.json")))
	signed := must(trust.open(Secret(read("binding.jws"))))
	s.same([]any{signed.Session, signed.Subject, signed.Input}, []string{"s", "m1", inputDigest("deploy")})
	s.same(signed.Source, Source{FromEnvironment, "production", "r7"})
	want := admission{Tenant: "acme", User: "alice", Project: "/", Environment: frozenID, ReadOnly: true, Binding: signed}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v with %+v, want %+v with %+v", got, got.Binding, want, signed)
	}

	variables := must(s.host.load(t.Context(), "", pass{admission: got, workspace: s.top}))
	pairs, _ := variables.Environ("")
	saved := strings.Join(slices.DeleteFunc(pairs, func(pair string) bool { return pair[1] != '=' }), " ")
	s.same(saved, "A=shared B=shared-secret C=own D=own-secret E=bound")
	s.same(variables.Mask(saved), "A=shared B=[masked] C=own D=[masked] E=[masked]")
}
