package host

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/turnstate/turnstate/toolruntime/openai"
)

// remember returns what may be stored of a valid config: no header, and no option
// or query parameter that looks like a key.
func remember(config openai.Config, options map[string]json.RawMessage) (remembered, error) {
	address, err := url.Parse(strings.TrimSpace(config.BaseURL))
	if err != nil {
		return remembered{}, err
	}
	now := remembered{Model: config.Model, Options: map[string]json.RawMessage{}}
	known := strings.TrimSpace(config.APIKey)

	query := address.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if keyValue.MatchString(name) {
			query.Del(name)
			now.Omitted = append(now.Omitted, "part of the address's query")
		} else if looksLikeKey(name, strings.Join(query[name], " "), known) {
			query.Del(name)
			now.Omitted = append(now.Omitted, "the query parameter "+name)
		}
	}
	address.RawQuery, address.Fragment = query.Encode(), ""
	now.BaseURL = address.String()

	for _, name := range slices.Sorted(maps.Keys(options)) {
		if holdsKey(name, options[name], known) {
			now.Omitted = append(now.Omitted, "the option "+name)
		} else {
			now.Options[name] = options[name]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(*config.Header)) {
		now.Omitted = append(now.Omitted, "the header "+name)
	}
	return now, nil
}

var (
	keyName = regexp.MustCompile(`(?i)key|secret|passw|credential|auth|bearer|jwt|signature|cookie|token([^s]|$)|\b(sig|code|pwd|pass)\b`)
	// keyValue matches the usual prefixes of keys, a UUID, or a long run with no separator.
	keyValue = regexp.MustCompile(`(?i)\b(sk|gsk|xai|hf)[-_]|\bbearer |[0-9a-f]{8}(-[0-9a-f]{4}){3}|[a-z0-9]{20}`)
)

// looksLikeKey errs towards yes: a value that is not stored can be given again.
func looksLikeKey(name, value, known string) bool {
	return keyName.MatchString(name) || keyValue.MatchString(value) || known != "" && strings.Contains(value, known)
}

// holdsKey applies [looksLikeKey] to each string in a JSON value, with the names
// of all the fields around it.
func holdsKey(name string, value json.RawMessage, known string) bool {
	var (
		text   string
		list   []json.RawMessage
		fields map[string]json.RawMessage
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text != "" && looksLikeKey(name, text, known)
	case json.Unmarshal(value, &list) == nil:
		return slices.ContainsFunc(list, func(item json.RawMessage) bool { return holdsKey(name, item, known) })
	case json.Unmarshal(value, &fields) == nil:
		for field, inner := range fields {
			if holdsKey(name+" "+field, inner, known) {
				return true
			}
		}
	}
	return false
}
