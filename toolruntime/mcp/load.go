package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

// Load returns the servers of a file of the usual "mcpServers" JSON, less those
// that are disabled. Such files are shared with other programs, so a server's key
// that means nothing here is only passed to warn. No message holds a variable's value.
func Load(path string, warn func(message string)) ([]Server, error) {
	text, err := textfile.Read(path, maxFile)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var e entry
		unused, err := e.read(entries[name])
		if e.disabled {
			continue
		}
		if e.Name = name; err == nil {
			err = cmp.Or(e.supported(), e.validate())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: the server %q: %w", path, name, err)
		}
		if len(unused) > 0 && warn != nil {
			warn(fmt.Sprintf("%s: the server %q has keys that are not used: %.64q", path, name, unused))
		}
		servers = append(servers, e.Server)
	}
	return servers, nil
}

func entriesOf(text []byte) (object, error) {
	var file, entries object
	if err := parse(text, &file); err != nil {
		return nil, err
	}
	if file["mcpServers"] == nil || decode(file["mcpServers"], &entries) != nil || entries == nil {
		return nil, errors.New(`it has no "mcpServers" object; write {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}`)
	}
	return entries, nil
}

// An entry is a server as a file gives it.
type entry struct {
	Server
	transport string
	remote    bool
	disabled  bool
}

// filters are other programs' ways to withhold a tool. To ignore one would offer it.
var filters = []string{"disabledTools", "enabledTools", "includeTools", "excludeTools"}

func (e *entry) read(text []byte) (unused []string, err error) {
	var fields object
	if decode(text, &fields) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	var (
		args    []scalar
		env     map[string]scalar
		seconds float64
		enabled = true
	)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var fault error
		switch value := fields[key]; key {
		case "command":
			fault = decode(value, &e.Command)
		case "args":
			fault = decode(value, &args)
		case "env":
			fault = decode(value, &env)
		case "cwd":
			fault = decode(value, &e.Dir)
		case "type", "transport", "transportType":
			fault = decode(value, &e.transport)
		case "url", "serverUrl", "httpUrl":
			e.remote = e.remote || !isEmpty(value)
		case "disabled":
			fault = decode(value, &e.disabled)
		case "enabled":
			fault = decode(value, &enabled)
		case "timeoutSeconds":
			fault = decode(value, &seconds)
		case "rules":
			fault = decode(value, &e.Rules)
		default:
			if isEmpty(value) {
				continue
			}
			if unused = append(unused, key); slices.Contains(filters, key) {
				fault = errors.New(`it is not supported; gate those tools with "rules"`)
			}
		}
		if fault != nil && err == nil {
			err = fmt.Errorf("%q: %w", key, fault)
		}
	}
	e.disabled = e.disabled || !enabled
	e.Timeout = time.Duration(max(-1, min(seconds, 2*maxTimeout.Seconds())) * float64(time.Second)) // so as not to overflow
	for _, arg := range args {
		e.Args = append(e.Args, string(arg))
	}
	e.Env = make(map[string]string, len(env))
	for name, value := range env {
		e.Env[name] = string(value)
	}
	return unused, err
}

// supported refuses what other programs would make more of than this one does.
func (e *entry) supported() error {
	if e.remote || e.transport != "" && !strings.EqualFold(e.transport, "stdio") {
		return errors.New(`only a server that is a "command" on standard input and output can run in the sandbox; remove this one, or add "disabled": true`)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		if strings.Contains(e.Env[name], "${") {
			return fmt.Errorf("the variable %.64q holds ${…}, but nothing is expanded; write the value out, or leave it to the saved variables, which reach every server", name)
		}
	}
	// Further in, it may be part of a script for a shell.
	if slices.ContainsFunc(append([]string{e.Command, e.Dir}, e.Args...), func(s string) bool { return strings.HasPrefix(s, "${") }) {
		return errors.New("its command, folder or an argument starts with ${…}, but nothing is expanded; write it out, or use . for the workspace")
	}
	return nil
}
