package dotenv

import (
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/turnstate/turnstate/internal/input/envname"
)

const sample = `# A comment, with $ and "quotes
PLAIN=value
  export	SPACED = two words   # inline
export=a name
EMPTY=
BLANK= # nothing
URL=https://example.com/?a=1&b=2#top
COLOR=#fff
JSON={"a": 'b'}
FOLDER=C:\new\repo\
SINGLE=' $HOME \n # "' # inline
DOUBLE="a \"b\" \\n\n\t\d # 'é😀'"# inline
KEY="-----BEGIN-----

  # kept=too
-----END-----"
TWICE=1

TWICE=2`

var sampleValues = map[string]string{
	"PLAIN": "value", "SPACED": "two words", "export": "a name", "EMPTY": "", "BLANK": "", "URL": "https://example.com/?a=1&b=2#top",
	"COLOR": "#fff", "JSON": `{"a": 'b'}`, "FOLDER": `C:\new\repo\`, "SINGLE": ` $HOME \n # "`, "DOUBLE": "a \"b\" \\n\n\t\\d # 'é😀'",
	"KEY": "-----BEGIN-----\n\n  # kept=too\n-----END-----", "TWICE": "2",
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n"
	for name, text := range map[string]string{
		"plain": sample, "CRLF": crlf, "mark": "\ufeff" + sample, "joined": "\ufeff" + crlf + "\ufeff" + crlf,
		"UTF-16LE": inUTF16(binary.LittleEndian, "\ufeff"+crlf), "UTF-16BE": inUTF16(binary.BigEndian, "\ufeff"+sample),
	} {
		if got, err := Parse(strings.NewReader(text)); err != nil || !maps.Equal(got, sampleValues) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func numbered(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "V%d=hunter2\n", i)
	}
	return b.String()
}

func TestARefusalNamesThePlaceAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"\nA=hunter2$x":                        "line 2, variable A: a $ or backtick",
		"A=\"hunter2\n`x`\"":                   "line 2, variable A: a $ or backtick",
		`A="hunter2\$"`:                        "line 1, variable A: a $ or backtick",
		"A=hunter2\x00":                        "line 1, variable A: it holds a NUL",
		"A\x00B=hunter2":                       `line 1, variable A\0B: it holds a NUL`,
		"a=hunter2\rB=2\r":                     "line 1, variable a: it holds a stray carriage return",
		"A='x\nhunter2\r\r\n'":                 "line 2, variable A: it holds a stray carriage return",
		"# x\rA=hunter2\r":                     "line 1: it holds a stray carriage return",
		`A="hunter2\r"`:                        `line 1, variable A: \r in double quotes`,
		"A=hunter2\xe9":                        "line 1, variable A: it is not UTF-8",
		inUTF16(binary.LittleEndian, "A=1"):    "save the file as UTF-8",
		"\nA='hunter2\n\nB=2\n":                "line 2, variable A: its quote is never closed",
		"A=\"x\nB=\"hunter2\"":                 "line 2, variable A: text follows the end of the quote that opens on line 1",
		"A=“hunter2”":                          "line 1, variable A: the value starts with a curly quote",
		"A=1\nhunter2":                         "line 2: it is not NAME=value",
		"A=1\nhunter2+/x==":                    "line 2: a name must be",
		"=hunter2":                             "line 1: a name must be",
		"export TOKEN":                         "line 1, variable TOKEN: it is not NAME=value",
		"TOKEN: hunter2":                       "line 1, variable TOKEN: it is not NAME=value",
		"my-name=hunter2":                      "line 1, variable my-name: a name must be",
		"1A=":                                  "line 1, variable 1A: a name must be",
		"A=1\nexport Path=hunter2":             "line 2, variable Path: the name is protected (identity)",
		"dyld_x=hunter2":                       "protected (loaders)",
		"ENV=hunter2":                          "protected (shell start-up)",
		"NODE_OPTIONS=hunter2":                 "protected (interpreters)",
		"GIT_SSH_COMMAND=hunter2":              "protected (git)",
		"PAGER=hunter2":                        "protected (launchers)",
		"XDG_CONFIG_HOME=hunter2":              "protected (configuration roots)",
		"NODE_TLS_REJECT_UNAUTHORIZED=hunter2": "protected (TLS switches)",
		"TURNSTATE_LOG=hunter2":                "protected (turnstate's own)",
		numbered(maxVariables + 1):             "line 1025, variable V1024: there are more variables than the limit of 1024",
		"\nA=" + strings.Repeat("x", maxText):  "line 2, variable A: the text is over the limit of 1 MiB",
		"A='\n" + strings.Repeat("x", maxText): "line 2, variable A: the text is over the limit of 1 MiB",
		strings.Repeat("#", maxText) + "\n":    "line 2: the text is over the limit of 1 MiB",
	} {
		got, err := Parse(strings.NewReader(text))
		if got != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatIsJustAllowed(t *testing.T) {
	for text, want := range map[string]int{
		"": 0, numbered(maxVariables): maxVariables, "A=" + strings.Repeat("x", maxText-2): 1,
		"NODE_ENV=1\nENVIRONMENT=1\nLDAP_URL=1\nMY_PATH=1\nGIT_AUTHOR_NAME=1\nPYTHONUNBUFFERED=1": 6,
	} {
		if got, err := Parse(strings.NewReader(text)); err != nil || len(got) != want {
			t.Errorf("%.40q: got %d variables, %v", text, len(got), err)
		}
	}
}

var placed = regexp.MustCompile(`^line \d+[,:]`)

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(inUTF16(binary.BigEndian, "\ufeffA='b\r\nc'"))
	f.Fuzz(func(t *testing.T, text string) {
		values, err := Parse(strings.NewReader(text))
		if err != nil && (values != nil || !placed.MatchString(err.Error())) {
			t.Fatalf("got %q with %v", values, err)
		}
		for name, value := range values {
			if envname.Check(name) != nil || strings.ContainsAny(value, "\x00\r") || !utf8.ValidString(value) {
				t.Fatalf("took %q=%q", name, value)
			}
		}
		// Whatever can be a value comes back from quotes unchanged.
		if strings.ContainsAny(text, "\x00\r") || !utf8.ValidString(text) || len(text) > maxText/4 {
			return
		}
		for forbidden, quoted := range map[string]string{
			"'": "'" + text + "'", "$`": `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`,
		} {
			if got, err := Parse(strings.NewReader("A=" + quoted)); !strings.ContainsAny(text, forbidden) && (err != nil || got["A"] != text) {
				t.Fatalf("%s gave %q, %v", quoted, got, err)
			}
		}
	})
}
