package timeline

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/internal/render/event"
	"github.com/turnstate/turnstate/requestlog"
)

//go:embed page.html
var pageSource string

// A Page writes events as one self-contained HTML page, as they come.
type Page struct {
	w     io.Writer
	parts *template.Template
	chain chain
	err   error
}

// NewPage begins the page of a session.
func NewPage(w io.Writer, session requestlog.SessionID) *Page {
	parts := template.Must(template.New("").Funcs(template.FuncMap{"escape": display.Escape}).Parse(pageSource))
	return &Page{w: w, parts: parts, err: parts.ExecuteTemplate(w, "head", string(session))}
}

// Add writes one event.
func (p *Page) Add(e event.Event) {
	row := struct {
		event.Event
		Words       []display.Span
		Rail        rail
		Date, Clock string
	}{e, Whole(e), p.chain.place(e), e.Time.Format(dateTime), e.Time.Format(clock)}
	if p.err == nil {
		p.err = p.parts.ExecuteTemplate(p.w, "event", row)
	}
}

// Close ends the page, and returns the first failure to write it.
func (p *Page) Close() error {
	if p.err != nil {
		return p.err
	}
	return p.parts.ExecuteTemplate(p.w, "foot", nil)
}
