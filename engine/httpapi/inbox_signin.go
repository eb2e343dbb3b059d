package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/turnstate/turnstate/engine/httpapi/internal/pages"
)

// The cookie holds the token itself. So the server keeps no sign-in of its own:
// any replica accepts it, and revoking the token ends it.
const cookieName = "turnstate"

// withCookieToken presents the browser's token as the API would. Only the inbox
// does this, so the cookie opens nothing under /v1.
func withCookieToken(r *http.Request) *http.Request {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return r
	}
	secret, _ := url.QueryUnescape(cookie.Value) // a malformed one is empty, and is refused
	return withToken(r, secret)
}

func withToken(r *http.Request, secret string) *http.Request {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+secret)
	return r
}

func (h *Handler) askToSignIn(w *reply, r *http.Request, status int) {
	var form pages.SignIn
	switch {
	case r.PostForm.Has("token") && status == http.StatusForbidden:
		form.Next, form.Error = r.PostForm.Get("next"), "That is an agent's token, and an agent can never answer. Use an approver's."
	case r.PostForm.Has("token"):
		form.Next, form.Error = r.PostForm.Get("next"), "That token is unknown, or was revoked."
	case r.Method == http.MethodPost:
		form.Error = "You are signed out, so nothing was recorded."
	case len(r.CookiesNamed(cookieName)) > 0:
		form.Next, form.Error = relative(r), "Your token no longer works. It may have been revoked."
	default:
		form.Next = relative(r)
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	h.render(w, status, pages.Page{Title: "Sign in", View: form})
}

func (h *Handler) signIn(w *reply, r *http.Request) {
	secret := strings.TrimSpace(r.PostFormValue("token"))
	c, err := h.admit(w, withToken(r, secret), Approver)
	if err != nil {
		h.fail(w, r, c.explain(err))
		return
	}
	h.setCookie(w, r, url.QueryEscape(secret), int(cookieLife.Seconds()))
	redirect(w, ownPage(r.PostForm.Get("next")))
}

func (h *Handler) signOut(w *reply, r *http.Request) {
	h.setCookie(w, r, "", -1)
	redirect(w, "./")
}

// setCookie sets no path, so the browser uses the one that the inbox is mounted
// at. It is Lax so that a link from a chat opens signed in; no GET changes anything.
func (h *Handler) setCookie(w *reply, r *http.Request, value string, seconds int) {
	secure := r.TLS != nil || strings.HasPrefix(h.config.URL, "https:") || r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: value, MaxAge: seconds, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}

// ownPage returns next if it is a page of the inbox, and otherwise the first page.
func ownPage(next string) string {
	name, query, _ := strings.Cut(strings.TrimPrefix(next, "./"), "?")
	values, err := url.ParseQuery(query)
	if views[name] == nil || err != nil {
		return "./"
	}
	return linkTo(name, values)
}

func linkTo(page string, query url.Values) string {
	if len(query) == 0 {
		return "./" + page
	}
	return "./" + page + "?" + query.Encode()
}
