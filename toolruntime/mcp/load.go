package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

// Load reads a file of the usual "mcpServers" JSON, and returns the servers that
// are not disabled or excluded. Such files are shared with other programs, so an
// unknown key is only passed to warn, unless it may withhold a tool. No message
// holds a variable's value.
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
		e := entry{Server: Server{Name: name}}
		err := e.read(entries[name])
		if e.disabled {
			continue
		}
		if err := cmp.Or(err, e.supported(), e.validate()); err != nil {
			return nil, fmt.Errorf("%s: the server %q: %w", path, name, err)
		}
		for _, message := range e.warnings() {
			if warn != nil {
				warn(fmt.Sprintf("%s: the server %q %s", path, name, message))
			}
		}
		servers = append(servers, e.Server)
	}
	return servers, nil
}

// entriesOf returns the entries of the servers that the file selects.
func entriesOf(text []byte) (object, error) {
	var file, entries object
	if err := parse(text, &file); err != nil {
		return nil, err
	}
	if file["mcpServers"] == nil || decode(file["mcpServers"], &entries) != nil || entries == nil {
		return nil, errors.New(`it has no "mcpServers" object; write {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}`)
	}
	selected, err := selectionOf(file)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(entries, func(name string, _ json.RawMessage) bool { return !selected.admits(name) })
	return entries, nil
}

// An entry is a server as a file gives it.
type entry struct {
	Server
	transport string
	remote    bool
	disabled  bool
	unused    []string // keys that mean nothing here
}

func (e *entry) read(text []byte) (err error) {
	var fields object
	if decode(text, &fields) != nil {
		return errors.New("it is not a JSON object")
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
		case "tools":
			if decode(value, &e.Tools) != nil {
				fault = errors.New(`it must be a list of the tools to offer, such as ["read", "search"]`)
			} else if slices.ContainsFunc(e.Tools, func(name string) bool { return strings.HasPrefix(name, "!") }) {
				fault = errors.New("a name that starts with ! is not supported; list only the tools to offer")
			}
		case "rules":
			fault = decode(value, &e.Rules)
		default:
			if mayFilter(key, value) || holdsFilter(value) {
				fault = errFilter
			} else if !isEmpty(value) {
				e.unused = append(e.unused, key)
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
	return err
}

func (e *entry) warnings() (list []string) {
	if len(e.unused) > 0 {
		list = append(list, fmt.Sprintf("has keys that are not used: %.64q", e.unused))
	}
	if strings.Contains(e.Command+" "+e.Dir, "${") {
		list = append(list, "has ${…} in its command or folder, which is not expanded")
	}
	for i, arg := range e.Args {
		if strings.Contains(arg, "${") {
			list = append(list, fmt.Sprintf("has ${…} in argument %d, which is passed on unexpanded; unless a shell reads it, write the value out", i+1))
		}
	}
	return list
}

// supported refuses what would work differently here than in other programs.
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
