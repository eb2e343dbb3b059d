package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// lines lists what Lines yields.
func lines(r io.Reader, limit int) (list string) {
	for line, err := range Lines(r, limit) {
		if err != nil {
			return list + err.Error()
		}
		list += fmt.Sprintf("%d:%s|", line.Number, line.Text)
	}
	return list
}

func TestLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "",
		"\ufeff":             "",
		"a\r\n\r\n \t\nb":    "1:a|4:b|",
		"12345\r\n123456\nc": "1:12345|line 2: it is over the limit of 5 bytes",
		"a\n\xe9\n":          "1:a|line 2: " + ErrEncoding.Error(),
		"\ufeff\xe9":         "line 1: " + ErrEncoding.Error(),
		"a\rb\r\r\nc\r":      "1:a|2:b|4:c|",
		"a\r\n12345\r\n":     "1:a|2:12345|",
		"123456":             "line 1: it is over the limit of 5 bytes",
	} {
		if got := lines(strings.NewReader(text), 5); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if got := lines(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(os.ErrClosed)), 5); got != "1:a|line 2: "+os.ErrClosed.Error() {
		t.Errorf("a failed read gave %q", got)
	}
}

func TestALineIsYieldedBeforeMoreArrives(t *testing.T) {
	for _, text := range []string{"\n\na\n", "\ufeffa\r", inUTF16(binary.LittleEndian, "a\n")} {
		r, w := io.Pipe()
		go io.WriteString(w, text) //nolint:errcheck // the reader reports
		for line, err := range Lines(r, 5) {
			if string(line.Text) != "a" {
				t.Errorf("%q: got %q, %v", text, line.Text, err)
			}
			break
		}
	}
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for text, want := range map[string]string{
		inUTF16(binary.BigEndian, "é\r\nb"): "é\nb<nil>",
		"123456":                            path + ": it is over the limit of 5 bytes",
		"\xe9":                              path + ": " + ErrEncoding.Error(),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path, 5); string(got)+fmt.Sprint(err) != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

// FuzzLines checks that the lines depend neither on how the bytes arrive nor, for
// valid text, on its encoding.
func FuzzLines(f *testing.F) {
	for _, seed := range []string{"a\r\n\n😀é\ufffd\nb", "\xff\xfea\x00\x3d\xd8", "\xef\xbb", strings.Repeat("a", 70) + "\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 64
		want, text := lines(bytes.NewReader(data), limit), string(data)
		forms := []string{text}
		if Check(data) == nil && !strings.HasPrefix(text, "\ufeff") {
			forms = append(forms, "\ufeff"+text, inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text))
		}
		for _, form := range forms {
			for _, r := range []io.Reader{strings.NewReader(form), iotest.OneByteReader(strings.NewReader(form))} {
				if got := lines(r, limit); got != want {
					t.Errorf("%q: got %q, want %q", form, got, want)
				}
			}
		}
	})
}
