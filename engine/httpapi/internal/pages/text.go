package pages

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/turnstate/turnstate/internal/render/display"
)

// visible returns text as HTML in which every character can be seen. One that a
// browser would hide or obey is shown as its code point, in a box that text cannot imitate.
func visible(value any) template.HTML {
	var b strings.Builder
	b.WriteString("<bdi>")
	previous := ' '
	for _, r := range fmt.Sprint(value) {
		if hidden(previous, r) {
			fmt.Fprintf(&b, `<span class="code-point">U+%04X</span>`, r)
		} else {
			b.WriteString(template.HTMLEscapeString(string(r)))
		}
		previous = r
	}
	b.WriteString("</bdi>")
	return template.HTML(b.String())
}

func hidden(previous, r rune) bool {
	if r == '\n' || r == '\t' || ' ' <= r && r <= '~' {
		return false
	}
	// Joiners and selectors shape emoji and several scripts. After ASCII they only hide.
	if unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) {
		return previous < utf8.RuneSelf || unicode.In(previous, unicode.Join_Control)
	}
	return display.Escape(string(r)) != string(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

// plain is visible for a title or an attribute, which cannot hold markup.
func plain(value any) string { return display.Escape(fmt.Sprint(value)) }

// The script keeps these times up to date, in the same words, and shows them in the reader's zone.

func when(t time.Time) template.HTML {
	return timeElement("ago", t, span(time.Since(t))+" ago")
}

func deadline(t time.Time) template.HTML {
	return timeElement("left", t, span(time.Until(t))+" left")
}

func stamp(t time.Time) template.HTML { return timeElement("stamp", t, inUTC(t)) }

func inUTC(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func timeElement(class string, t time.Time, words string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s" title="%s">%s</time>`, class, t.UTC().Format(time.RFC3339), inUTC(t), words))
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}
