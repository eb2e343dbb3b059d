package openai

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/turnstate/turnstate/toolruntime"
)

var (
	text = events(`{"role":"assistant","content":null}`, `{"content":"a "}`, `{"content":"é"}`)
	// replies holds responses as servers write them, and the parts of each.
	replies = map[string]struct{ body, want string }{
		"text":            {text + end("stop"), "[a é]"},
		"CRLF and a mark": {"\ufeff" + strings.ReplaceAll(text+end("stop"), "\n", "\r\n"), "[a é]"},
		"no blank lines":  {strings.ReplaceAll(text+end("stop"), "\n\n", "\n"), "[a é]"},
		"no last mark":    {text + `data:{"choices":[{"finish_reason":"stop"}]}`, "[a é]"},
		"comments, usage": {": ping\n\nevent: x\n" + text + "data: {\"choices\":[],\ndata: \"usage\":{}}\n\n" + end("stop"), "[a é]"},
		"content parts":   {events(`{"content":[{"type":"text","text":"a"},{"type":"thinking"}]}`) + end("stop"), "[a]"},
		"refusal":         {events(`{"refusal":"no"}`) + end("stop"), "[no]"},
		"empty":           {end("stop"), "[]"},
		"not streamed": {`{"choices":[{"message":{"content":"a","tool_calls":[{"id":"1","function":{"name":"f","arguments":{"x":1}}},` +
			`{"id":"1","function":{"name":"f","arguments":"{}"}}]}}]}`, `[a {1 f {"x":1}} {1 f {}}]`},
		"interleaved calls": {events(piece(`"index":0,"id":"1",`, "f", `{"x"`), piece(`"index":1,"id":"2",`, "g", "{"),
			piece(`"index":0,`, "", ":1}"), piece(`"index":1,`, "", "}")) + end("tool_calls"), `[{1 f {"x":1}} {2 g {}}]`},
		"repeated id": {events(piece(`"index":0,"id":"1",`, "f", "{}"), piece(`"index":1,"id":"1",`, "f", "{}")) + end("tool_calls"),
			"[{1 f {}} {1 f {}}]"},
		"repeated index": {events(piece(`"index":0,"id":"1",`, "f", "{}"), piece(`"index":0,"id":"2",`, "f", "{}")) + end("stop"),
			"[{1 f {}} {2 f {}}]"},
		"repeated name":        {events(piece(`"index":0,"id":"1",`, "f", "{"), piece(`"index":0,"id":"1",`, "f", "}")) + end("stop"), "[{1 f {}}]"},
		"no index or id":       {events(piece("", "f", "{"), piece("", "", "}"), piece("", "f", "{}")) + end("stop"), "[{ f {}} { f {}}]"},
		"cut in the arguments": {events(piece(`"id":"1",`, "f", `{"x":"a`)) + end("length"), `[{1 f {"x":"a}]`},
		"cut before them":      {events(piece(`"id":"1",`, "f", "")) + end("length"), "[{1 f {}]"},
	}
)

func TestReplies(t *testing.T) {
	for name, c := range replies {
		t.Run(name, func(t *testing.T) { serve(t, respond(200, c.body)).gives(c.want, 1) })
	}
}

func TestAReplyThatIsCutIsNeverUsed(t *testing.T) {
	start := events(`{"content":"a"}`, piece(`"id":"1",`, "f", "{}"))
	whole := start + end("tool_calls")
	for n := range strings.LastIndex(whole, "}") + 1 {
		if _, err := readReply(strings.NewReader(whole[:n]), func() {}); err == nil {
			t.Errorf("%q passed for a whole response", whole[:n])
		}
	}
}

func TestAReplyIsBounded(t *testing.T) {
	serve(t, respond(200, "data: "+strings.Repeat("a", maxEvent))).gives("over the limit", 1)
	serve(t, respond(200, strings.Repeat(events(piece("", "f", "{}")), maxCalls+1))).gives("limit of 1024 calls", 1)
}

func TestNestingIsFollowedAcrossPieces(t *testing.T) {
	const args = `{"a":"}\"}\\","b":[{}]}`
	var pieces []string
	for _, c := range args + args {
		pieces = append(pieces, piece("", "f", string(c)))
	}
	serve(t, respond(200, events(pieces...)+end("stop"))).gives("[{ f "+args+"} { f "+args+"}]", 1)
}

func BenchmarkArgumentsInSmallPieces(b *testing.B) {
	body := events(piece(`"index":0,`, "f", `{"a":"`)) + strings.Repeat(events(piece(`"index":0,`, "f", "abcd")), 50_000) + end("stop")
	for b.Loop() {
		if _, err := readReply(strings.NewReader(body), func() {}); err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzReadReply checks that a reply does not depend on how its bytes arrive, and
// that one which is accepted can be sent back as history.
func FuzzReadReply(f *testing.F) {
	for _, c := range replies {
		f.Add([]byte(c.body))
	}
	f.Add([]byte(events(`{"reasoning":"","reasoning_details":[{}],"extra_content":1,"tool_calls":[{"extra_content":{}}]}`) + end("stop")))
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(body io.Reader) string {
			r, err := readReply(body, func() {})
			if err != nil {
				return err.Error()
			}
			m, err := r.message("m")
			if err == nil {
				_, err = encoder{model: "m"}.request(toolruntime.Prompt{Messages: []toolruntime.Message{m}})
			}
			if err != nil {
				t.Error(err)
			}
			return fmt.Sprintf("%q", m)
		}
		if whole, trickled := read(bytes.NewReader(data)), read(iotest.OneByteReader(bytes.NewReader(data))); whole != trickled {
			t.Errorf("got %s at once, and %s a byte at a time", whole, trickled)
		}
	})
}
