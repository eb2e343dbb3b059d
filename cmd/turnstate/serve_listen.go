package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

// The server's limits, which docs/server.md states.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 20 * time.Second // for the headers and the body together
	replyTimeout   = 60 * time.Second // leaves room for a reply that is held for 30 seconds
	idleTimeout    = 75 * time.Second // outlasts a proxy's usual minute, so that the proxy closes first
	maxHeaderBytes = 32 << 10
	stopTimeout    = 5 * time.Second // for the requests in progress at a SIGTERM
)

func limitedServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: replyTimeout, IdleTimeout: idleTimeout,
	}
}

// listen checks the address before it binds, so that nothing is ever exposed in the clear.
func (c *serveCmd) listen() (_ net.Listener, url string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, "", usagef("--listen must be HOST:PORT, as in 127.0.0.1:7420: %w", err)
	}
	if !address.IP.IsLoopback() && c.TLSCert == "" && !c.BehindProxy {
		return nil, "", usagef("%s is not a loopback address, and tokens would cross the network in the clear; give --tls-cert and --tls-key, or --behind-proxy", c.Listen)
	}
	var certificate tls.Certificate
	if c.TLSCert != "" {
		if certificate, err = tls.LoadX509KeyPair(c.TLSCert, c.TLSKey); err != nil {
			return nil, "", usagef("--tls-cert %s with --tls-key %s: %w", c.TLSCert, c.TLSKey, err)
		}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	if c.TLSCert == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
}

// serveUntil serves until ctx ends. It then calls release, which lets the held
// replies go, and gives the requests in progress a moment to finish.
func (a *app) serveUntil(ctx context.Context, listener net.Listener, handler http.Handler, release func()) error {
	server := limitedServer(handler)
	server.ErrorLog = log.New(warningWriter{a}, "", 0)
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	release()
	grace, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // whoever was cut off can safely send the request again
}

type warningWriter struct{ *app }

func (w warningWriter) Write(line []byte) (int, error) {
	w.warning(strings.TrimSpace(string(line)))
	return len(line), nil
}
