package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Config names a server and a model on it.
type Config struct {
	// BaseURL is the address before /chat/completions. There is no default. Its
	// query, such as ?api-version=, is kept.
	BaseURL string
	// APIKey is sent as a bearer token, unless it is empty.
	APIKey string
	// Model is the server's name for the model.
	Model string
	// HTTPClient, if set, sends the requests. Its redirect policy is not used.
	HTTPClient *http.Client
	// Options, if set, is a JSON object whose fields are added to every request,
	// such as {"reasoning_effort":"low"}. It may not set model, messages, tools or n.
	Options string
	// Header, if set, is added to every request. It replaces a header of the same
	// name, Authorization too. It is a pointer so that a Config stays comparable.
	Header *http.Header
}

// An object is a JSON object whose values are not interpreted.
type object map[string]json.RawMessage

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

func (c Config) options() (object, error) {
	var options object
	if c.Options != "" && json.Unmarshal([]byte(c.Options), &options) != nil {
		return nil, errors.New(`the model's options are not a JSON object, such as {"temperature":0}`)
	}
	for _, name := range []string{"model", "messages", "tools", "n"} {
		if options[name] != nil {
			return nil, fmt.Errorf("the field %q of a request cannot be set by an option; remove it", name)
		}
	}
	return options, nil
}

var (
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerValue = regexp.MustCompile(`^[\t -~]*$`)
)

// header returns the header of every request. An error repeats no value.
func (c Config) header() (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream, application/json"}}
	if key := strings.TrimSpace(c.APIKey); !headerValue.MatchString(key) {
		return nil, errors.New("the API key holds a line break or a character that is not ASCII; copy it again")
	} else if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	if c.Header == nil {
		return header, nil
	}
	for name, values := range *c.Header {
		if !headerName.MatchString(name) {
			return nil, errors.New("a header's name is empty, or holds a space or a character that HTTP does not allow")
		}
		if !headerValue.MatchString(strings.Join(values, "")) {
			return nil, fmt.Errorf("the header %s holds a line break or a character that is not ASCII; copy it again", name)
		}
		header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return header, nil
}

// secrets returns what an error must not repeat, longest first: the key, and the
// words of the added headers and of the query, any of which may be a key.
func (c Config) secrets(endpoint *url.URL) []string {
	var values []string
	for name, list := range endpoint.Query() {
		if !strings.Contains(strings.ToLower(name), "version") { // an error about the version should show it
			values = append(values, list...)
		}
	}
	if c.Header != nil {
		for _, list := range *c.Header {
			values = append(values, list...)
		}
	}
	secrets := slices.DeleteFunc(strings.Fields(strings.Join(values, " ")), func(word string) bool { return len(word) < minSecret })
	if key := strings.TrimSpace(c.APIKey); key != "" {
		secrets = append(secrets, key)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
