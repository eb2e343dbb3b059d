package openai

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/turnstate/turnstate/internal/input/clip"
	"github.com/turnstate/turnstate/toolruntime"
)

type model struct {
	endpoint *url.URL
	name     string
	options  object
	header   http.Header
	secrets  []string
	client   http.Client
	learned  atomic.Uint32 // the lasting repairs that this server has needed

	// Tests replace these.
	silence time.Duration
	sleep   func(context.Context, time.Duration) error
}

// New checks the config, and sends nothing. The model is safe for concurrent use.
func New(config Config) (toolruntime.Model, error) {
	endpoint, err := endpointOf(config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the base URL %w; it should look like http://localhost:11434/v1", err)
	}
	if strings.TrimSpace(config.Model) == "" {
		return nil, errors.New("the model has no name; give one that the server knows")
	}
	options, optionsErr := config.options()
	header, headerErr := config.header()
	if err := errors.Join(optionsErr, headerErr); err != nil {
		return nil, err
	}
	m := &model{
		endpoint: endpoint, name: config.Model, options: options, header: header, secrets: config.secrets(endpoint),
		silence: maxSilence, sleep: sleep,
	}
	if config.HTTPClient != nil {
		m.client = *config.HTTPClient
	}
	m.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return m, nil
}

// Generate implements [toolruntime.Model].
func (m *model) Generate(ctx context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
	r, err := m.complete(ctx, p)
	f, isFault := errors.AsType[*fault](err)
	switch {
	case err == nil:
		return r.message(m.name)
	case ctx.Err() != nil:
		return toolruntime.Message{}, ctx.Err()
	case isFault && f.contextFull():
		return toolruntime.Message{}, fmt.Errorf("%w: %s", toolruntime.ErrContextFull, m.describe(err))
	case isFault && f.badCall() && p.Final:
		// The model answered with a call, which in the last step would not have run.
		return toolruntime.Message{Role: toolruntime.RoleAssistant}, nil
	}
	return toolruntime.Message{}, errors.New(m.describe(err))
}

// complete gets a whole reply. If the server refuses the request for something
// that a repair changes, it sends the repaired request. That ends, since each
// round adds a repair.
func (m *model) complete(ctx context.Context, p toolruntime.Prompt) (*reply, error) {
	repairs := repair(m.learned.Load())
	var refused []byte
	var refusal error
	for {
		body, err := encoder{m.name, m.options, repairs}.request(p)
		if err != nil {
			return nil, fmt.Errorf("writing the request: %w", err)
		}
		if !bytes.Equal(body, refused) {
			r, err := m.retry(ctx, body)
			if err == nil || errors.Is(err, errLength) && r.correctable(p) {
				m.learned.Or(uint32(repairs & lasting))
				return r, nil
			}
			refused, refusal = body, err
		}
		next := repairFor(refusal, repairs)
		if next == 0 {
			return nil, refusal
		}
		repairs |= next
	}
}

// attempt sends one request. It gives up on a server that sends nothing, and much
// later on one that sends only keep-alives.
func (m *model) attempt(ctx context.Context, body []byte) (*reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silent := time.AfterFunc(m.silence, func() { cancel(&transient{fmt.Errorf("the server sent nothing for %v", m.silence)}) })
	defer silent.Stop()
	idle := time.AfterFunc(maxKeepAlive, func() { cancel(fmt.Errorf("the server sent only keep-alives for %v", maxKeepAlive)) })
	defer idle.Stop()

	var r *reply
	resp, err := m.post(ctx, body)
	if err == nil {
		defer resp.Body.Close()
		watched := watchedReader{resp.Body, func() { silent.Reset(m.silence) }}
		r, err = readReply(watched, func() { idle.Reset(maxKeepAlive) })
	}
	switch {
	case err == nil:
		return r, r.cutOff()
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, err
}

// A watchedReader calls arrived whenever a read returns.
type watchedReader struct {
	io.Reader
	arrived func()
}

func (w watchedReader) Read(p []byte) (int, error) {
	defer w.arrived()
	return w.Reader.Read(p)
}

// post returns the response if its status is a success.
func (m *model) post(ctx context.Context, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = m.header.Clone()
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host) // net/http ignores it among the others
	resp, err := m.client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold a secret
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
			return nil, err
		}
		return nil, &transient{fmt.Errorf("%w; check the base URL, and that the server is running", err)}
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp, nil
}

// describe returns err as one line of bounded length, without the secrets that a
// server may have repeated.
func (m *model) describe(err error) string {
	text := address(m.endpoint) + ": " + err.Error()
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, secret, "[key]")
	}
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > 2*maxErrorText {
		text = text[:maxErrorText] + " … " + text[len(text)-maxErrorText:]
	}
	return clip.Text(text, len(text))
}
