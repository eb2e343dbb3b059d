//go:build unix

package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestServingTLS(t *testing.T) {
	s := newSite(t, "")
	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	certFile, keyFile := filepath.Join(s.dir, "cert.pem"), filepath.Join(s.dir, "key.pem")
	s.must(errors.Join(err,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)))
	r := s.serve("--tls-cert", certFile, "--tls-key", keyFile)
	r.client = lender.Client()
	r.client.Transport.(*http.Transport).ForceAttemptHTTP2 = true
	reply, err := r.client.Get(r.url + "/healthz")
	if r.page(reply, err); reply.TLS == nil || reply.ProtoMajor != 2 {
		t.Errorf("%s speaks %s", r.url, reply.Proto)
	}
}

func TestASlowOrOversizedRequestIsCutOff(t *testing.T) {
	t.Parallel()
	r := newSite(t, "").serve()
	slow, err := net.Dial("tcp", r.address)
	r.must(err)
	defer slow.Close()
	_, err = io.WriteString(slow, "GET /healthz HTTP/1.1\r\nHost: unfinished")
	r.must(errors.Join(err, slow.SetReadDeadline(time.Now().Add(patience))))
	if got := r.send(strings.Repeat("x", 2*maxHeaderBytes), "/healthz", ""); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("oversized headers get %d", got.status)
	}
	if _, err := io.ReadAll(slow); err != nil {
		t.Errorf("the server kept waiting for the headers: %v", err)
	}
}
