package toolruntime

import (
	"errors"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// A transcript turns the engine's history into messages that a provider takes.
// It reads each entry once.
type transcript struct {
	from requestlog.Seq // of the first entry; it changes when the history is replaced
	read int            // how many entries have been added

	messages []Message
	step     int       // the index of the latest step's message
	input    []Message // held back until the next step, so that results follow their calls
	ids      map[requestlog.CallID]string
	taken    map[string]bool
}

func (t *transcript) update(history []lineage.Entry) ([]Message, error) {
	if len(history) > 0 && history[0].Seq != t.from {
		*t = transcript{from: history[0].Seq, step: -1, ids: map[requestlog.CallID]string{}, taken: map[string]bool{}}
	}
	for ; t.read < len(history); t.read++ {
		if err := t.add(history[t.read]); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Concat(t.messages, t.input), func(m Message) bool { return len(m.Parts) == 0 }), nil
}

func (t *transcript) add(e lineage.Entry) (err error) {
	switch e.Kind {
	case lineage.EntryInput:
		t.input = append(t.input, Message{Role: RoleUser, Parts: []Part{Text(e.Data)}})
	case lineage.EntryMessage:
		m, err := decodeReply(e.Data)
		if err != nil {
			return err
		}
		t.beginStep(m)
	case lineage.EntryCall:
		if t.step < 0 { // the history was replaced within the step
			t.beginStep(Message{Role: RoleAssistant})
		}
		t.addCall(ToolCall{ID: t.name(e), Tool: e.Tool, Args: e.Data})
	case lineage.EntryResult:
		t.messages = append(t.messages, Message{Role: RoleTool, Parts: []Part{recorded(t.ids[e.Call], e)}})
		delete(t.ids, e.Call)
	case lineage.EntryReplacement:
		t.messages, err = decodeHistory(e.Data)
		for _, m := range t.messages {
			for _, c := range m.Calls() {
				t.taken[c.ID] = true
			}
		}
	}
	return err
}

func (t *transcript) beginStep(m Message) {
	t.messages, t.input = append(append(t.messages, t.input...), m), nil
	t.step = len(t.messages) - 1
}

// addCall fills the step's first empty call, which [encodeReply] left to keep the
// order of parts. If there is none, the call goes at the end.
func (t *transcript) addCall(call ToolCall) {
	m := &t.messages[t.step]
	if i := slices.IndexFunc(m.Parts, isEmptyCall); i >= 0 {
		m.Parts[i] = call
	} else {
		m.Parts = append(m.Parts, call)
	}
}

// name keeps the provider's id for a call, unless it is missing or repeats.
func (t *transcript) name(e lineage.Entry) string {
	id := e.Ref
	if id == "" || t.taken[id] {
		id = "call_" + strings.ReplaceAll(string(e.Call), "-", "")
	}
	t.ids[e.Call], t.taken[id] = id, true
	return id
}

func isEmptyCall(p Part) bool {
	c, ok := p.(ToolCall)
	return ok && c.ID == ""
}

func withoutEmptyCalls(m Message) Message {
	m.Parts = slices.DeleteFunc(m.Parts, isEmptyCall)
	return m
}

// checkPairs reports whether each call is followed by its result, as providers insist.
func checkPairs(history []Message) error {
	unpaired := errors.New("in the history, calls and their results do not pair up")
	waiting := map[string]bool{}
	for _, m := range history {
		if m.Role != RoleTool && len(waiting) > 0 {
			return unpaired
		}
		for _, p := range m.Parts {
			switch p := p.(type) {
			case ToolCall:
				waiting[p.ID] = true
			case ToolResult:
				if !waiting[p.ID] {
					return unpaired
				}
				delete(waiting, p.ID)
			}
		}
	}
	if len(waiting) > 0 {
		return unpaired
	}
	return nil
}
