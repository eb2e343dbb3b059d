package gitrepo

import (
	"regexp"
	"strings"
)

// A setting is one variable in a config file.
type setting struct {
	// key is section.name or section.subsection.name. Only the subsection keeps
	// its letter case.
	key, value string
	// start and end are where it lies in the file, without the final newline.
	start, end int
}

// parts splits the key.
func (s setting) parts() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// disable returns a file's text with these of its settings commented out.
func disable(text string, settings []setting) string {
	var out strings.Builder
	done := 0
	for _, s := range settings {
		out.WriteString(text[done:s.start] + "# disabled by turnstate: " + strings.ReplaceAll(text[s.start:s.end], "\n", "\n# "))
		done = s.end
	}
	return out.String() + text[done:]
}

// The grammar of git-config(1), apart from values.
var (
	blanks   = regexp.MustCompile(`^(?:[ \t\r\n]+|[#;][^\n]*)*`)
	header   = regexp.MustCompile(`^\[([A-Za-z0-9.-]*)(?:([ \t\r]+)"((?:[^"\\\n]|\\[^\n])*)")?\]`)
	variable = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(=|\r?\n|\z)`)
	escaped  = regexp.MustCompile(`\\(.)`)
)

// parse returns the settings up to the first fault, and whether there was none.
func parse(text string) (settings []setting, sound bool) {
	// The byte-order mark is part of git's grammar. The text is not decoded, as package
	// textfile would: these must be the bytes that git reads, at their own offsets.
	at, section := len(text)-len(strings.TrimPrefix(text, "\ufeff")), ""
	for {
		at += len(blanks.FindString(text[at:]))
		if at == len(text) {
			return settings, !strings.Contains(text, "\x00") // git would cut a key short there
		}
		if m := header.FindStringSubmatch(text[at:]); m != nil {
			at, section = at+len(m[0]), strings.ToLower(m[1])
			if m[2] != "" {
				section += "." + escaped.ReplaceAllString(m[3], "$1")
			}
			continue
		}
		m := variable.FindStringSubmatch(text[at:])
		if m == nil {
			return settings, false
		}
		s := setting{key: section + "." + strings.ToLower(m[1]), value: "true", start: at, end: at + len(m[1])}
		if m[2] == "=" {
			value, size, ok := parseValue(text[at+len(m[0]):])
			if !ok {
				return settings, false
			}
			s.value, s.end = value, at+len(m[0])+size
		}
		at, settings = s.end, append(settings, s)
	}
}

// parseValue reads the value that text starts with, and says how long it is.
func parseValue(text string) (_ string, size int, ok bool) {
	var value []byte
	quoted, kept := false, 0 // white space after kept is dropped if nothing follows
	for ; size < len(text) && text[size] != '\n'; size++ {
		c := text[size]
		switch {
		case !quoted && (c == '#' || c == ';'):
			comment, _, _ := strings.Cut(text[size:], "\n")
			return string(value[:kept]), size + len(comment), true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		case strings.HasPrefix(text[size:], "\\\r\n"):
			size += 2
		case size+1 == len(text):
		default:
			size++
			i := strings.IndexByte("\ntbn\\\"", text[size])
			if i < 0 {
				return "", 0, false
			}
			value = append(value, []string{"", "\t", "\b", "\n", `\`, `"`}[i]...)
		}
		kept = len(value)
	}
	return string(value[:kept]), size, !quoted
}

// quote writes text as a value.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// isFalse reports whether git takes a value for false.
func isFalse(value string) bool {
	switch strings.ToLower(value) {
	case "", "0", "false", "no", "off":
		return true
	}
	return false
}

func isBool(value string) bool {
	switch strings.ToLower(value) {
	case "1", "true", "yes", "on":
		return true
	}
	return isFalse(value)
}
