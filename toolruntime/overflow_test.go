package toolruntime

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
)

func TestShorteningTakesTheOldestAndLargestAndNoAnswer(t *testing.T) {
	text := func(n int) string { return strings.Repeat("é", n/2) }
	var history []Message
	for i, c := range []struct {
		tool string
		e    envelope
	}{
		{requestTool, succeeded(text(9000))},
		{"shell", failed(negotiation.CodeDenied, "%s", text(9000))},
		{"shell", succeeded("small")},
		{"shell", failed(negotiation.CodeFailed, "%s", text(8000))},
		{"shell", succeeded(text(6000))},
	} {
		id := fmt.Sprint(i)
		history = append(history, Message{RoleAssistant, []Part{ToolCall{ID: id, Tool: c.tool}}}, Message{RoleTool, []Part{c.e.result(id)}})
	}
	before := fmt.Sprint(history)
	changed := func(shorter []Message) (ids string) {
		for i, m := range shorter {
			if fmt.Sprint(m) != fmt.Sprint(history[i]) {
				ids += fmt.Sprint(i / 2)
			}
		}
		return ids
	}
	shorter, count, _ := shorten(history)
	if r := shorter[7].Parts[0].(ToolResult); changed(shorter) != "3" || count != 1 || r.Code != negotiation.CodeFailed {
		t.Errorf("the first round changed %q, and left %s", changed(shorter), r.Content)
	}
	for rounds := 0; count > 0; rounds++ {
		if rounds == maxShortenings {
			t.Fatal("shortening does not end")
		}
		shorter, count, _ = shorten(shorter)
	}
	if changed(shorter) != "34" || checkPairs(shorter) != nil || fmt.Sprint(history) != before {
		t.Errorf("in the end %q had changed: %s", changed(shorter), shorter)
	}
}

func TestLongCallsAndEarlierMessagesAreShortenedButNotTheTask(t *testing.T) {
	long := strings.Repeat(`é"`, 100_000)
	args := succeeded(map[string]string{"content": long}).Result
	history := []Message{
		{RoleUser, []Part{Text(long)}},
		{RoleAssistant, []Part{Text(long), ToolCall{ID: "1", Tool: "write_file", Args: args}}},
		{RoleTool, []Part{succeeded("ok").result("1")}},
		{RoleUser, []Part{Text(long)}},
	}
	shorter, count, _ := shortenWriting(history)
	for rounds := 0; count > 0; rounds++ {
		if rounds == maxShortenings {
			t.Fatal("shortening does not end")
		}
		shorter, count, _ = shortenWriting(shorter)
	}
	call := shorter[1].Calls()[0]
	if max(len(shorter[0].Text()), len(shorter[1].Text()), len(call.Args)) > longWriting || !json.Valid(call.Args) || checkPairs(shorter) != nil {
		t.Errorf("the history still holds %.200s", shorter[:3])
	}
	if shorter[3].Text() != long || history[0].Text() != long || len(history[1].Calls()[0].Args) != len(args) {
		t.Error("the task, or the history that was given, has changed")
	}
}
