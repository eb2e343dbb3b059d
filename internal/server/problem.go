package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/errcode"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

type code = errcode.Code

const (
	codeInvalid           = errcode.Invalid
	codeUnauthorized code = "unauthorized"
	codeWrongRole    code = "wrong_role"
	codeUnconfirmed  code = "unconfirmed"
	codeNotFound          = errcode.NotFound
	codeGone              = errcode.Gone
	codeBusy              = errcode.Busy
	codeInDoubt           = errcode.InDoubt
	codeKeyReused         = errcode.KeyReused
	codeSettled           = errcode.Settled
	codeChanged           = errcode.Changed
	codeNotAllowed        = errcode.NotAllowed
	codeNotEligible       = errcode.NotEligible
	codeNotHolder         = errcode.NotHolder
	codeTooLarge          = errcode.TooLarge
	codeLimit             = errcode.Limit
	codeDamaged           = errcode.Damaged
	codeUnavailable       = errcode.Unavailable
)

// A problem is an error as RFC 9457 has it.
type problem struct {
	Title   string                `json:"title"`
	Status  int                   `json:"status"`
	Code    code                  `json:"code"`
	Detail  string                `json:"detail"`
	Field   errcode.Field         `json:"field,omitzero" jsonschema:"It is args if the fault is in a call's arguments, which the model can correct."`
	Call    *lineage.Call         `json:"call,omitzero"`
	Request *engine.RequestReport `json:"request,omitzero"`
	Session *standing             `json:"session,omitzero"`
	Partial any                   `json:"partial,omitzero" jsonschema:"The page of a list, without what is damaged."`
}

func (p *problem) Error() string { return p.Detail }

func newProblem(status int, c code, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Code: c, Detail: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *problem {
	return newProblem(http.StatusBadRequest, codeInvalid, format, args...)
}

func unavailable() *problem {
	return newProblem(http.StatusServiceUnavailable, codeUnavailable, "the log cannot be reached or written just now; it is safe to send the request again")
}

// explain is the only place that turns an error into a reply. The text of an
// error that may be about another tenant, or about the host, goes only to the operator.
func (c caller) explain(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	status, why := http.StatusConflict, errcode.Of(err)
	switch why {
	case codeUnavailable:
		c.warn(err)
		return unavailable()
	case codeDamaged:
		c.warn(err)
		if errors.Is(err, requestlog.ErrIndex) {
			return newProblem(http.StatusInternalServerError, why, `the log's index is damaged, so nothing can be listed; run "turnstate reindex"`)
		}
		return newProblem(http.StatusInternalServerError, why, "the log is damaged, was replaced while in use, or needs a later release; the server's output says which")
	case codeNotFound:
		return newProblem(http.StatusNotFound, why, "there is no such session, turn, call or request; a turn must be begun before it is used")
	case codeInvalid:
		status = http.StatusBadRequest
	case codeNotEligible:
		status = http.StatusForbidden
	case codeGone:
		status = http.StatusGone
	case codeTooLarge:
		status = http.StatusRequestEntityTooLarge
	case codeLimit:
		status = http.StatusTooManyRequests
	default:
	}
	p := newProblem(status, why, "%s", c.words(err))
	p.Field = errcode.FieldOf(err)
	if refused, ok := errors.AsType[*engine.CallError](err); ok {
		p.Call = &refused.Call
		p.Call.Session, _ = c.shown(p.Call.Session)
	}
	return p
}

func isDamage(err error) bool { return lineage.ParkOf(err) != nil }

func writeProblem(w http.ResponseWriter, p *problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, p.Status, "application/problem+json", p)
}

func writeJSON(w http.ResponseWriter, status int, contentType string, value any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	if enc.Encode(value) != nil {
		panic(http.ErrAbortHandler) // so that half a reply cannot pass for a whole one
	}
}
