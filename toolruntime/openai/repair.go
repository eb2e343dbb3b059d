package openai

import (
	"errors"
	"net/http"
	"regexp"
)

// A repair changes a request in a way that some servers demand and others refuse
// or do worse with. It is made only after a refusal that names its subject.
type repair uint32

const (
	// shortIDs replaces every call's id with nine letters and digits.
	shortIDs repair = 1 << iota
	// noToolChoice leaves out "tool_choice":"none".
	noToolChoice
	// fillReasoning gives reasoning_content to the steps that another model took.
	fillReasoning
	// fillSignatures marks the calls that another model made as having no signature.
	fillSignatures
	// dropReasoning sends back no reasoning or signature. A model of the same name
	// may have moved to another server, which does not accept the old ones.
	dropReasoning

	// lasting repairs follow from the server and not from one history, so a model
	// keeps making them once they have worked.
	lasting = shortIDs | noToolChoice | fillReasoning | fillSignatures
)

// subjects lists the repairs in the order in which they are tried.
var subjects = []struct {
	repair
	words *regexp.Regexp
}{
	{shortIDs, regexp.MustCompile(`(?i)(calls?|use)[\W\d_]*id\b`)},
	{noToolChoice, regexp.MustCompile(`(?i)tool_?choice`)},
	{fillReasoning, regexp.MustCompile(`(?i)missing.*reasoning_content|reasoning_content.*(missing|required|passed back)`)},
	{fillSignatures, regexp.MustCompile(`(?i)thought[ _]?signature`)},
	{dropReasoning, regexp.MustCompile(`(?i)reasoning\b|reasoning_(content|details)|signature|thinking|encrypted|extra_content`)},
}

// repairFor returns a repair that is not yet made and may cure err, or zero.
func repairFor(err error, made repair) repair {
	f, ok := errors.AsType[*fault](err)
	if !ok || f.contextFull() || f.badCall() || f.status == http.StatusUnauthorized || f.status == http.StatusForbidden {
		return 0
	}
	for _, s := range subjects {
		if made&s.repair == 0 && s.words.MatchString(f.message) {
			return s.repair
		}
	}
	return 0
}
