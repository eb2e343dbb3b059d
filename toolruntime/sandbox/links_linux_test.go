package sandbox

import (
	"strings"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
)

// The names are in a script, so that only the grant can have told of them.
func TestAPathWorksByTheNameThatWasGranted(t *testing.T) {
	f := atHome(t)
	f.person(`cd ..; mkdir -p srv/v2 srv/v3 dotfiles run/a run/b; echo v2 >srv/v2/f; echo canary | tee srv/v3/f dotfiles/other >run/b/other
		ln -s v2 srv/current; echo rc >dotfiles/rc; ln -s ../dotfiles/rc home/.rc; mv home real-home; ln -s real-home home
		echo chain >run/b/conf; ln -s ../b/conf run/a/conf; ln -s a run/hop; ln -s ../run/hop/conf ws/conf; ln -s ws project`)
	f.put("use", "cat ../srv/current/f ~/.rc conf; ls ../project/use")
	f.spelt = f.path("../project")
	a := f.agent(allowing(tree("../srv/current", read), exact("~/.rc", read)))
	a.call(t.Context(), "request_boundary", map[string]any{"paths": []negotiation.Entry{exact("conf", read)}, "justification": "to read it"})
	r := a.shell(shellArgs{Command: "sh use", Needs: negotiation.Expansion{Paths: []negotiation.Entry{exact("../run/b/conf", read)}}})
	if r.Output != "v2\nrc\nchain\n../project/use\n" {
		t.Errorf("%+v", r)
	}
	a.succeeds("! cat ~/../dotfiles/other && ! cat ../run/b/other && ! cat ../srv/v3/f && ! ls ../run && ! ln -sfn v3 ../srv/current")

	f.person("ln -sfn v3 ../srv/current")
	if r := a.shell(shellArgs{Command: "sh use; cat ../srv/current/f; cat ../srv/v2/f"}); strings.Contains(r.Output, "canary") || !strings.HasSuffix(r.Output, "v2\n") {
		t.Errorf("after the link was changed: %+v", r)
	}
}

func TestALinkToWhatIsGrantedWorksWhenItIsSpelledOut(t *testing.T) {
	f := atHome(t)
	f.person("cd ..; mkdir v2; echo v2 >v2/f; ln -s v2 current; ln -s outside other")
	a := f.agent(allowing(tree("../v2", read)))
	f.contains(a.succeeds("cat ../current/f; test ! -L ../other").Output, "v2")
}
