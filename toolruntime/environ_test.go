package toolruntime

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/internal/input/envname"
)

func TestTheEnvironmentIsBuiltInLayers(t *testing.T) {
	for name, value := range map[string]string{"PATH": "/host", "LC_TIME": "C", "TZ": "host", "OPENAI_API_KEY": "key", "SSL_CERT_FILE": "/ca"} {
		t.Setenv(name, value)
	}
	shared := map[string]string{"A": "shared", "B": "shared", "C": "shared", "TZ": "shared", "Path": "hunter2", "X=hunter2": ""}
	base := Variables{}.With("shared", shared, nil)
	v := base.With("project",
		map[string]string{"B": "project", "C": "hunter2\r", "D": "plain", "TMPDIR": "hunter2", "HUGE": strings.Repeat("x", maxVariable)},
		map[string]string{"D": "secret", "TMPDIR": "hunter2", "NUL": "hunter2\x00"})
	shared["A"] = "changed later"
	base.With("another", map[string]string{"B": "another"}, nil)

	env, warnings := v.Environ("/private")
	env = slices.DeleteFunc(env, func(pair string) bool { // whatever this machine has
		name, _, _ := strings.Cut(pair, "=")
		return name == "HOME" || name == "LANG" || name == "TERM" || strings.HasPrefix(name, "LC_") && name != "LC_TIME" ||
			slices.Contains(envname.Authorities, name) && name != "SSL_CERT_FILE"
	})
	if got, want := fmt.Sprint(env), "[A=shared B=project C=shared D=secret LC_TIME=C PATH=/host SSL_CERT_FILE=/ca TMPDIR=/private TZ=shared]"; got != want {
		t.Errorf("got %s", got)
	}
	var dropped []string
	for _, w := range warnings {
		dropped = append(dropped, strings.Fields(w)[1]+strings.Fields(w)[3])
	}
	if fmt.Sprint(dropped) != `[shared"Path" shared"X" project"C" project"HUGE" project"NUL" project"TMPDIR"]` || strings.Contains(fmt.Sprint(warnings), "hunter2") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestVariablesPrintNoValue(t *testing.T) {
	v := Variables{}.With("shared", map[string]string{"A": "hunter2"}, map[string]string{"B": "hunter2"})
	printed, err := json.Marshal(map[string]Variables{"v": v})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		printed = fmt.Appendf(printed, verb, []any{v, &v, struct{ config Config }{Config{Variables: v}}})
	}
	if err != nil || strings.Contains(string(printed), "hunter2") {
		t.Fatalf("%s, %v", printed, err)
	}
}
