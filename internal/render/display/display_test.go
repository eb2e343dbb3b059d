package display

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// No text can control a terminal, and JSON gives back what it was given.
func FuzzWriter(f *testing.F) {
	f.Add("plain \x1b[2J \u009b \u202e\u2066 \r\n\t \xff \U000e0041 👩\u200d💻")
	f.Fuzz(func(t *testing.T, text string) {
		var line, paragraphs, value strings.Builder
		NewWriter(&line).Line(Bad.F("%s", text))
		NewWriter(&paragraphs).Paragraphs(text)
		NewWriter(&value).JSON(text)
		for _, shown := range []string{
			strings.TrimSuffix(line.String(), "\n"), strings.TrimSuffix(value.String(), "\n"),
			strings.NewReplacer("\n", "", "\t", "").Replace(paragraphs.String()),
		} {
			if !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\x07\x08\n\r\x1b\x7f\u0085\u009b\u200f\u2028\u202e\u2066\U000e0041") {
				t.Errorf("%q is shown as %q", text, shown)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(value.String()), &back); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}
