package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/openai"
)

// served returns a model on a server, and what to remember about it.
func (m *Model) served(before remembered) (toolruntime.Model, remembered, error) {
	config := openai.Config{
		BaseURL: cmp.Or(m.BaseURL, withAmbient(before.BaseURL)), Model: cmp.Or(m.Name, before.Model), APIKey: os.Getenv("OPENAI_API_KEY"),
	}
	if config.BaseURL == "" || config.Model == "" {
		return nil, remembered{}, Misuse{ErrNoModel}
	}
	options, optionsErr := m.options(before.Options)
	header, headerErr := m.header()
	encoded, encodeErr := json.Marshal(options)
	if err := cmp.Or(optionsErr, headerErr, encodeErr); err != nil {
		return nil, remembered{}, Misuse{err}
	}
	config.Options, config.Header = string(encoded), &header
	model, err := openai.New(config)
	if err != nil {
		return nil, remembered{}, Misuse{err}
	}
	now, err := remember(config, options)
	if err != nil {
		return nil, remembered{}, Misuse{err}
	}
	if withoutQuery(now.BaseURL) == withoutQuery(before.BaseURL) {
		m.warnOfMissing(before, now)
	}
	return model, now, nil
}

func (m *Model) warnOfMissing(before, now remembered) {
	missing := slices.DeleteFunc(slices.Clone(before.Omitted), func(what string) bool { return slices.Contains(now.Omitted, what) })
	if len(missing) > 0 && m.Warn != nil {
		m.Warn("these were given last time and are not remembered, since they may hold a key: " + strings.Join(missing, ", "))
	}
}

// options returns the remembered options with the new ones laid over them.
func (m *Model) options(before map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	options := map[string]json.RawMessage{}
	maps.Copy(options, before)
	for _, option := range m.Options {
		key, value, ok := strings.Cut(option, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case !ok || key == "":
			return nil, errors.New("a model option is not KEY=JSON, as in temperature=0")
		case !json.Valid([]byte(value)):
			return nil, fmt.Errorf(`the value of the model option %.64q is not JSON; text needs quotes that the shell keeps, as in 'reasoning_effort="low"'`, key)
		case value == "null":
			delete(options, key)
		default:
			options[key] = json.RawMessage(value)
		}
	}
	return options, nil
}

func (m *Model) header() (http.Header, error) {
	header := http.Header{}
	for _, line := range m.Headers {
		i := strings.IndexAny(line, ":=") // no header's name holds either
		if i < 0 {
			return nil, errors.New("a model header is not 'NAME: VALUE'")
		}
		header.Add(strings.TrimSpace(line[:i]), strings.TrimSpace(line[i+1:]))
	}
	return header, nil
}

// withAmbient returns $OPENAI_BASE_URL if no address is remembered. If both name
// one server, the variable supplies the query parameters that were not remembered.
func withAmbient(address string) string {
	ambient := os.Getenv("OPENAI_BASE_URL")
	if address == "" {
		return ambient
	}
	stored, storedErr := url.Parse(address)
	given, givenErr := url.Parse(strings.TrimSpace(ambient))
	if storedErr != nil || givenErr != nil || withoutQuery(given.String()) != withoutQuery(address) {
		return address
	}
	query := given.Query()
	maps.Copy(query, stored.Query())
	stored.RawQuery = query.Encode()
	return stored.String()
}

func withoutQuery(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address
}
