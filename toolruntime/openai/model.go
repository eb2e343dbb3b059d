package openai

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/turnstate/turnstate/toolruntime"
)

// Config names a server and a model on it.
type Config struct {
	// BaseURL is the address before /chat/completions. There is no default.
	BaseURL string
	// APIKey is sent as a bearer token, unless it is empty.
	APIKey string
	// Model is the server's name for the model.
	Model string
	// HTTPClient, if set, sends the requests. Its redirect policy is not used.
	HTTPClient *http.Client
}

type model struct {
	endpoint *url.URL
	key      string
	name     string
	client   http.Client
	silence  time.Duration
	sleep    func(context.Context, time.Duration) error
}

// New checks the config, and sends nothing. The model is safe for concurrent use.
func New(config Config) (toolruntime.Model, error) {
	endpoint, err := endpointOf(config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the base URL %w; it should look like http://localhost:11434/v1", err)
	}
	m := &model{endpoint: endpoint, key: strings.TrimSpace(config.APIKey), name: config.Model, silence: maxSilence, sleep: sleep}
	if strings.TrimSpace(m.name) == "" {
		return nil, errors.New("the model has no name; give one that the server knows")
	}
	if strings.ContainsFunc(m.key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("the API key holds a line break or a character that is not ASCII; copy it again")
	}
	if config.HTTPClient != nil {
		m.client = *config.HTTPClient
	}
	m.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return m, nil
}

// endpointOf never repeats base in an error, since it may hold a secret.
func endpointOf(base string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(base))
	switch {
	case strings.TrimSpace(base) == "":
		return nil, errors.New("is missing")
	case err != nil:
		return nil, errors.New("is not a URL")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("does not start with http:// or https://")
	case u.Hostname() == "":
		return nil, errors.New("names no host")
	case u.User != nil:
		return nil, errors.New("holds a user or a password, where the API key should be used")
	}
	const route = "/chat/completions"
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), route)+route, ""
	return u, nil
}

// address returns u without the parts that may hold a secret.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// Generate implements [toolruntime.Model].
func (m *model) Generate(ctx context.Context, p toolruntime.Prompt) (toolruntime.Message, error) {
	body, err := encodeRequest(m.name, p)
	if err != nil {
		return toolruntime.Message{}, fmt.Errorf("writing the request: %w", err)
	}
	var r *reply
	err = retry(ctx, m.sleep, func() (err error) {
		r, err = m.attempt(ctx, body)
		return err
	})
	if err == nil && !p.Final {
		err = r.withheld()
	}
	switch {
	case err == nil:
		return r.message(m.name)
	case ctx.Err() != nil:
		return toolruntime.Message{}, ctx.Err()
	}
	return toolruntime.Message{}, errors.New(m.redact(address(m.endpoint) + ": " + err.Error()))
}

func (m *model) attempt(ctx context.Context, body []byte) (*reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(m.silence, cancel)
	defer stall.Stop()
	r, err := m.exchange(ctx, body, func() { stall.Reset(m.silence) })
	if err != nil && ctx.Err() != nil {
		return nil, &transient{cause: fmt.Errorf("the server sent nothing for %v", m.silence)}
	}
	return r, err
}

func (m *model) exchange(ctx context.Context, body []byte, progress func()) (*reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	if m.key != "" {
		req.Header.Set("Authorization", "Bearer "+m.key)
	}
	resp, err := m.client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
			return nil, err
		}
		return nil, &transient{cause: fmt.Errorf("%w; check the base URL, and that the server is running", err)}
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, refusal(resp)
	}
	return readReply(resp.Body, progress)
}

// redact hides the key, which a server may repeat, and bounds what it said.
func (m *model) redact(text string) string {
	if m.key != "" {
		text = strings.ReplaceAll(text, m.key, "[key]")
	}
	if text = strings.Join(strings.Fields(text), " "); len(text) > 2*maxErrorText {
		text = text[:maxErrorText] + " … " + text[len(text)-maxErrorText:]
	}
	return strings.ToValidUTF8(text, "")
}
