// Package httpapi serves an engine over HTTP: the gate for agents, and for
// approvers an API and an inbox that they open in a browser. "turnstate serve" is
// a thin command around it. docs/api.md describes the routes.
//
//	h, err := httpapi.New(eng, httpapi.Config{Authenticate: whoIsThis})
//	defer h.Close()
//	mux.Handle("/approvals/", http.StripPrefix("/approvals", h))
//
// The host has these duties:
//
//  1. Say who each request is from, with [Config.Authenticate] or [Config.Settings].
//  2. Serve it over TLS or on loopback, and give the [http.Server] timeouts. Its
//     WriteTimeout must leave room for a reply that is held for 30 seconds.
//  3. Call [Handler.Close] before shutting the server down, and before closing the engine.
//
// A route holds no rule of negotiation: each is a call of an [engine.Engine]
// method, within the caller's tenant. So any number of handlers can serve one
// Postgres log.
package httpapi
