package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/turnstate/turnstate/negotiation"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, text string) (servers []Server, warnings []string, err error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	servers, err = Load(path, func(message string) { warnings = append(warnings, message) })
	return servers, warnings, err
}

func TestLoadReadsAFileAsPeopleSaveIt(t *testing.T) {
	const sample = `{"theme": "dark", "mcpServers": {
  "off": {"url": "http://localhost/mcp", "args": 1, "disabled": true},
  "also off": {"command": "x", "enabled": false},
  "büro": {
    "type": "stdio", "command": "sh", "args": ["-c", "echo ${A}", 8080], "cwd": "sub", "disabled": false,
    "env": {"A": "a$b", "PORT": 1.50, "DEBUG": true}, "timeoutSeconds": 1.5, "autoApprove": ["ship"], "disabledTools": [ ],
    "rules": {"look": {"readOnly": true}, "ship": {"needs": {"actions": [{"name": "deploy", "resource": "production"}]}}}
  }
}}`
	want := []Server{{
		Name: "büro", Command: "sh", Args: []string{"-c", "echo ${A}", "8080"}, Dir: "sub", Timeout: 1500 * time.Millisecond,
		Env: map[string]string{"A": "a$b", "PORT": "1.50", "DEBUG": "true"},
		Rules: map[string]Rule{
			"look": {ReadOnly: true},
			"ship": {Needs: negotiation.Expansion{Actions: []negotiation.Action{{Name: "deploy", Resource: "production"}}}},
		},
	}}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n", string(wide)} {
		got, warnings, err := load(t, text)
		if err != nil || !reflect.DeepEqual(got, want) || len(warnings) != 2 ||
			!strings.HasSuffix(warnings[0], `["autoApprove"]`) || !strings.Contains(warnings[1], "argument 2, which is passed on unexpanded") {
			t.Errorf("got %+v, %q, %v", got, warnings, err)
		}
	}
}

func TestLoadNamesTheFaultAndNoValue(t *testing.T) {
	server := func(fields string) string { return `{"mcpServers": {"s": {"command": "x", ` + fields + `}}}` }
	for text, want := range map[string]string{
		"":                                      "line 1 is not JSON",
		"{\n// hunter2\n}":                      "line 2 is not JSON",
		"{\"mcpServers\": {},\n}":               "line 2 is not JSON",
		`{"mcpServers": {}} {}`:                 "line 1 is not JSON",
		`[]`:                                    "not a JSON object",
		`{"servers": {}}`:                       `no "mcpServers" object`,
		`{"mcpServers": null}`:                  `no "mcpServers" object`,
		`{"mcpServers": {"s": null}}`:           `"s": it has no "command"`,
		`{"mcpServers": {"s": "hunter2"}}`:      `"s": it is not a JSON object`,
		`{"mcpServers": {"": {"command":"x"}}}`: "name is empty",
		"{\"mcpServers\": {\"s\": {},\n\"s\": {}}}": `line 2: the key "s" is given twice`,

		server(`"url": "http://localhost/hunter2"`):                      "standard input and output",
		server(`"type": "sse"`):                                          "standard input and output",
		server(`"args": "hunter2"`):                                      `"args": a JSON string does not fit`,
		server(`"args": ["${workspaceFolder}"]`):                         "nothing is expanded",
		server(`"args": ["\u0000"]`):                                     "NUL",
		server(`"env": {"A": "${hunter2}"}`):                             `"A" holds ${…}`,
		server(`"env": {"A": null}`):                                     "must be a string",
		server(`"disabled": "true"`):                                     `"disabled": a JSON string`,
		server(`"timeoutSeconds": 1e300`):                                "limit of 3600",
		server(`"timeoutSeconds": -1`):                                   "limit of 3600",
		server(`"excludeTools": ["ship"]`):                               "not supported",
		server(`"enabledTools": []`):                                     "not supported",
		server(`"toolFilters": {"allowed": ["a"]}`):                      "not supported",
		server(`"isActive": false`):                                      "not supported",
		server(`"Disabled": true`):                                       "not supported",
		server(`"toolsEnabled": false`):                                  "not supported",
		server(`"only": ["ship"]`):                                       "not supported",
		server(`"ignore": ["ship"]`):                                     "not supported",
		server(`"options": {"excludeTools": ["ship"]}`):                  "not supported",
		server(`"tools": ["*", "!ship"]`):                                "not supported",
		`{"mcpServers": {}, "tools": ["@s/ship"]}`:                       "not supported",
		server(`"blocked": ["ship"]`):                                    "not supported",
		server(`"tools": {"exclude": ["ship"]}`):                         "must be a list",
		`{"mcpServers": {}, "excludeTools": ["ship"]}`:                   "not supported",
		`{"mcpServers": {}, "tools": {"exclude": ["ship"]}}`:             "not supported",
		`{"mcpServers": {}, "permissions": {"deny": ["mcp__s"]}}`:        "not supported",
		`{"mcpServers": {}, "mcp": {"denied": ["s"]}}`:                   "not supported",
		`{"mcpServers": {}, "mcp": {"excluded": "s"}}`:                   "does not fit",
		server(`"rules": {"t": {"need": {}}}`):                           `unknown field "need"`,
		server(`"rules": {"t": {"needs": {"actions": [{"name": ""}]}}}`): "the name is empty",
	} {
		if servers, _, err := load(t, text); servers != nil || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestLoadHonoursWhatAFileWithholds(t *testing.T) {
	const servers = `{"mcpServers": {"a": {"command": "x", "tools": ["t"], "alwaysAllow": ["t"], "toolTimeout": 5, "isActive": true, "enableLogging": false}, "b": {"command": "x", "tools": []}}`
	for top, want := range map[string]string{
		``:                             `a["t"] b[] `,
		`, "tools": ["*"]`:             `a["t"] b[] `,
		`, "mcp": {"excluded": ["A"]}`: `b[] `,
		`, "mcp": {"excluded": ["*"]}`: ``,
		`, "mcp": {"allowed": ["a"]}`:  `a["t"] `,
		`, "mcp": {"allowed": ["a"], "excluded": ["a"]}`: ``,
	} {
		loaded, _, err := load(t, servers+top+"}")
		got := ""
		for _, s := range loaded {
			got += fmt.Sprintf("%s%q ", s.Name, s.Tools)
			if s.offers("other") {
				t.Errorf("%s offers a tool that it does not list", s.Name)
			}
		}
		if got != want || err != nil {
			t.Errorf("%s: got %s, %v", top, got, err)
		}
	}
}

// A turn's records hold these names, so they can never change.
func TestNamesAreFrozen(t *testing.T) {
	for _, c := range [][3]string{
		{"files", "read-file", "files__read-file"},
		{"my files", "a.b", "my_files_3c02e611__a_b_2e7336dc"},
		{"文件", strings.Repeat("x", 70), "39932f24__" + strings.Repeat("x", 45) + "_c71bd109"},
	} {
		if got := (Server{Name: c[0]}).nameOf(c[1]); got != c[2] {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
}

func TestNamesAreSafeAndDistinct(t *testing.T) {
	safe, word := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), rapid.StringMatching(`(x{70})?[a_.é-]{1,3}`)
	taken := map[string][2]string{}
	for seed := range 2000 {
		pair := [2]string{word.Example(2 * seed), word.Example(2*seed + 1)}
		name := Server{Name: pair[0]}.nameOf(pair[1])
		if other, ok := taken[name]; ok && other != pair || !safe.MatchString(name) {
			t.Fatalf("%q is named %s, as is %q", pair, name, other)
		}
		taken[name] = pair
	}
}
