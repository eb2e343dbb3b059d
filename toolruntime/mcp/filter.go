package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file reads the ways in which a file withholds tools. Files are shared with
// other programs, and to ignore one of their filters would offer what it withholds.
// So a key that looks like a filter is either honoured or refused.

var (
	filterWords = regexp.MustCompile(`(?i)tool|filter|allow|enable|include|whitelist|permi|^only$|` + denyWords.String())
	denyWords   = regexp.MustCompile(`(?i)disable|disallow|exclude|deny|denied|block|reject|blacklist|hidden|^(ignored?|omit|skip|hide)$`)
	// A key with a value that switches a server or its tools off, in another spelling than ours.
	switchedOff = regexp.MustCompile(`(?i)^(is|tools)?_?((active|enabled?)(_?tools)?=false|(disabled?|hidden)(_?tools)?=true)$`)
	// A list of tools that need no confirmation withholds none.
	approvalWords = regexp.MustCompile(`(?i)always_?allow|auto_?approve`)
	// A key that is a filter wherever it stands.
	plainFilter = regexp.MustCompile(`(?i)^(exclude|include|allow|disallow|disable|enable|deny|denied|block).*(tools|servers)$`)
)

var errFilter = errors.New(`it looks like a filter, which is not supported; remove it, and list each server's tools to offer under its "tools"`)

// mayFilter reports whether an unknown key could withhold a tool. An empty list
// of what is denied withholds nothing, but an empty list of what is allowed may.
func mayFilter(key string, value json.RawMessage) bool {
	if switchedOff.MatchString(key + "=" + string(value)) {
		return true
	}
	holdsNames := strings.ContainsRune(`[{"`, rune(value[0]))
	if !holdsNames || approvalWords.MatchString(key) || isEmpty(value) && denyWords.MatchString(key) {
		return false
	}
	return filterWords.MatchString(key)
}

// filterIn returns a key of the object that looks like a filter, or "". It is for
// an object that is mostly about other things.
func filterIn(o object) string {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if plainFilter.MatchString(key) && mayFilter(key, o[key]) {
			return key
		}
	}
	return ""
}

// holdsFilter reports whether a value is an object with a filter in it.
func holdsFilter(value json.RawMessage) bool {
	var o object
	return json.Unmarshal(value, &o) == nil && filterIn(o) != ""
}

// A selection is the file's "mcp" object, which chooses servers by name.
type selection struct {
	allowed  []string // nil allows all
	excluded []string
}

func selectionOf(file object) (s selection, _ error) {
	if key := filterIn(file); key != "" {
		return s, fmt.Errorf("%.64q: %w", key, errFilter)
	}
	var chosen []string
	if json.Unmarshal(file["tools"], &chosen) == nil && chosen != nil && !slices.Contains(chosen, everyTool) {
		return s, fmt.Errorf(`"tools" at the top of the file: %w`, errFilter)
	}
	var tools struct{ Exclude []string }
	if json.Unmarshal(file["tools"], &tools) == nil && len(tools.Exclude) > 0 {
		return s, fmt.Errorf(`"tools.exclude": %w`, errFilter)
	}
	var permissions struct{ Deny json.RawMessage }
	if json.Unmarshal(file["permissions"], &permissions) == nil && strings.Contains(string(permissions.Deny), `"mcp__`) {
		return s, fmt.Errorf(`"permissions.deny": %w`, errFilter)
	}

	var fields object
	if value := file["mcp"]; value != nil && value[0] == '{' {
		if err := decode(value, &fields); err != nil {
			return s, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var err error
		switch value := fields[key]; {
		case key == "allowed":
			err = decode(value, &s.allowed)
		case key == "excluded":
			err = decode(value, &s.excluded)
		case mayFilter(key, value):
			err = errFilter
		}
		if err != nil {
			return s, fmt.Errorf("%.64q: %w", "mcp."+key, err)
		}
	}
	return s, nil
}

// admits errs towards leaving a server out: an exclusion may be a pattern, and in
// any letter case.
func (s selection) admits(server string) bool {
	excludes := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(server)) // a malformed pattern is just a name
		return matched || strings.EqualFold(pattern, server)
	}
	return !slices.ContainsFunc(s.excluded, excludes) && (s.allowed == nil || slices.Contains(s.allowed, server))
}
