package httpapi

import (
	"errors"
	"net/http"

	"github.com/turnstate/turnstate/requestlog"
)

// health succeeds if the log can be read, and the handler is not closing.
func (h *Handler) health(w *reply, r *http.Request) {
	_, err := h.engine.Request(r.Context(), "healthz") // no request has this id
	if h.life.Err() != nil || !errors.Is(err, requestlog.ErrNotFound) {
		writeProblem(w, unavailable())
		return
	}
	writeJSON(w, http.StatusOK, "application/json", map[string]string{"status": "ok"})
}
