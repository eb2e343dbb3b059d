// Package dotenv reads .env text as people write it. It expands nothing, and
// refuses what other readers would take in different ways.
package dotenv

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/turnstate/turnstate/internal/input/envname"
	"github.com/turnstate/turnstate/internal/input/textfile"
)

var (
	export  = regexp.MustCompile(`^export[\s\p{Zs}]+([^=\s\p{Zs}])`)
	comment = regexp.MustCompile(`[\s\p{Zs}]#`)
	// A malformed line may be a piece of a value, so an error repeats only what
	// is plainly meant as a name.
	meantAsName = regexp.MustCompile(`^([\pL\d_.\x00\r-]{1,64})\s*=(?:[^=]|$)|^([A-Z][A-Z_]{0,63})(?:[:\s]|$)`)
)

// Parse returns the variables of the text, by name. If a name is given twice, the
// later value wins. An error names the line and the variable, and never a value.
func Parse(r io.Reader) (map[string]string, error) {
	raw, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxText+1))
	if err == nil && len(raw) > maxText {
		err = fmt.Errorf("the text is over the limit of 1 MiB (%d bytes)", maxText)
	}
	p := parser{rest: string(raw), cut: err}
	values := map[string]string{}
	for p.more() {
		p.name = ""
		err := p.assign(values)
		if err == nil && len(values) > maxVariables {
			err = fmt.Errorf("there are more variables than the limit of %d", maxVariables)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.where(), err)
		}
	}
	return values, nil
}

type parser struct {
	rest string
	cut  error  // why the text ends early, if it does
	line int    // the number of the one last read
	name string // of the variable being read
}

func (p *parser) more() bool { return p.rest != "" || p.cut != nil }

func (p *parser) where() string {
	if p.name == "" {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("line %d, variable %s", p.line, strings.NewReplacer("\x00", `\0`, "\r", `\r`).Replace(p.name))
}

// next returns a line even if it is refused, so that its variable can be named.
func (p *parser) next() (string, error) {
	line, rest, ended := strings.Cut(p.rest, "\n")
	p.rest, p.line = rest, p.line+1
	if ended {
		line = strings.TrimSuffix(line, "\r")
	}
	switch {
	case !ended && p.cut != nil:
		return line, p.cut
	case strings.Contains(line, "\x00"):
		return line, errors.New("it holds a NUL, which no variable can; remove that, or save the file as UTF-8")
	case strings.Contains(line, "\r"):
		return line, errors.New("it holds a stray carriage return; remove that, and end lines with LF or CRLF")
	}
	return line, textfile.Check([]byte(line))
}

// assign reads a line, and as many more as its quotes take.
func (p *parser) assign(values map[string]string) error {
	line, err := p.next()
	line = strings.TrimLeftFunc(line, invisible)
	if line == "" || line[0] == '#' {
		return err
	}
	if at := export.FindStringSubmatchIndex(line); at != nil {
		line = line[at[2]:]
	}
	if m := meantAsName.FindStringSubmatch(line); m != nil {
		p.name = m[1] + m[2]
	}
	name, text, assigns := strings.Cut(line, "=")
	if err != nil {
		return err
	} else if !assigns {
		return errors.New("it is not NAME=value; start a comment with #, and quote a value that has several lines")
	}
	name = strings.TrimSpace(name)
	if envname.Valid(name) {
		p.name = name
	}
	if err := envname.Check(name); err != nil {
		return fmt.Errorf("%w; rename or remove it", err)
	}
	values[name], err = p.value(text)
	return err
}

// invisible reports whether r is white space or a formatting character, such as
// the byte-order mark that joining two files leaves at the start of a line.
func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func (p *parser) value(text string) (string, error) {
	switch start := strings.TrimLeftFunc(text, unicode.IsSpace); {
	case strings.HasPrefix(start, `"`), strings.HasPrefix(start, "'"):
		return p.quoted(start[0], start[1:])
	case strings.HasPrefix(start, "“"), strings.HasPrefix(start, "‘"):
		return "", errors.New("the value starts with a curly quote; use straight quotes")
	}
	if at := comment.FindStringIndex(text); at != nil {
		text = text[:at[0]]
	}
	return strings.TrimSpace(text), unexpanded(text)
}

func unexpanded(text string) error {
	if strings.ContainsAny(text, "$`") {
		return errors.New("a $ or backtick outside single quotes is ambiguous, as nothing is expanded; put the value in single quotes")
	}
	return nil
}

var escapes = map[byte]byte{'n': '\n', 't': '\t', '"': '"', '\\': '\\'}

func (p *parser) quoted(quote byte, text string) (_ string, err error) {
	var value strings.Builder
	for opened := p.line; ; value.WriteByte('\n') {
		for i := 0; i < len(text); i++ {
			c := text[i]
			switch {
			case c == quote:
				if after := strings.TrimSpace(text[i+1:]); after != "" && after[0] != '#' {
					return "", fmt.Errorf("text follows the end of the quote that opens on line %d; quote the whole value", opened)
				}
				return value.String(), nil
			case quote == '\'':
			case strings.HasPrefix(text[i:], `\r`):
				return "", errors.New(`\r in double quotes is a carriage return; remove it, or put the value in single quotes`)
			case c == '\\' && i+1 < len(text) && escapes[text[i+1]] != 0:
				i++
				c = escapes[text[i]]
			default:
				if err := unexpanded(text[i : i+1]); err != nil {
					return "", err
				}
			}
			value.WriteByte(c)
		}
		if !p.more() {
			p.line = opened
			return "", errors.New("its quote is never closed")
		}
		text, err = p.next()
		if err != nil {
			return "", err
		}
	}
}
