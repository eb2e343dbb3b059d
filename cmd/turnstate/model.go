package main

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/host/script"
	"github.com/turnstate/turnstate/toolruntime"
	"github.com/turnstate/turnstate/toolruntime/openai"
)

type modelFlags struct {
	BaseURL string `placeholder:"URL" xor:"url" group:"Model" help:"An OpenAI-compatible Chat Completions server. Default: $OPENAI_BASE_URL. Its key is $OPENAI_API_KEY."`
	Model   string `placeholder:"NAME" xor:"name" group:"Model" help:"The server's name for the model."`
	Script  string `placeholder:"FILE" xor:"url,name" group:"Model" help:"Play these steps in the place of a model: JSON Lines of {\"calls\":[{\"tool\":…,\"args\":…}]} or {\"text\":…}."`

	script *script.Script // read once, since it may be a pipe
}

// remembered is what a turn keeps of its model. It is stored, and holds no key.
type remembered struct {
	BaseURL      string `json:"base_url,omitempty"`
	Model        string `json:"model,omitempty"`
	Script       string `json:"script,omitempty"`
	ScriptDigest string `json:"script_digest,omitempty"`
	ScriptFrom   int    `json:"script_from,omitempty"` // the turn's steps before the script's first
}

// choose returns the model for the turn's next segment, and what to remember of
// it. A flag beats what is remembered, which beats the environment.
func (f *modelFlags) choose(last engine.Summary) (_ toolruntime.Model, meta []byte, err error) {
	var before remembered
	if json.Unmarshal(last.Turn.Meta, &before) != nil {
		before = remembered{} // the turn is new, or another program's
	}
	var model toolruntime.Model
	var now remembered
	if f.Script != "" || f.BaseURL == "" && f.Model == "" && before.Script != "" {
		model, now, err = f.scripted(before, last.Turn.Steps)
	} else {
		model, now, err = f.served(before)
	}
	if err != nil {
		return nil, nil, err
	}
	meta, err = json.Marshal(now)
	return model, meta, err
}

func (f *modelFlags) scripted(before remembered, steps int) (_ toolruntime.Model, now remembered, err error) {
	if now.Script, err = filepath.Abs(cmp.Or(f.Script, before.Script)); err != nil {
		return nil, now, err
	}
	if f.script == nil {
		if f.script, err = script.Load(cmp.Or(f.Script, before.Script)); err != nil {
			return nil, now, err
		}
	}
	if now.ScriptDigest, now.ScriptFrom = f.script.Digest(), steps; now.ScriptDigest == before.ScriptDigest {
		now.ScriptFrom = before.ScriptFrom
	}
	return f.script.Model(steps - now.ScriptFrom), now, nil
}

func (f *modelFlags) served(before remembered) (toolruntime.Model, remembered, error) {
	ambient := os.Getenv("OPENAI_BASE_URL")
	if before.BaseURL != "" && before.BaseURL != withoutCredentials(ambient) {
		ambient = before.BaseURL
	}
	config := openai.Config{BaseURL: cmp.Or(f.BaseURL, ambient), Model: cmp.Or(f.Model, before.Model), APIKey: os.Getenv("OPENAI_API_KEY")}
	if config.BaseURL == "" || config.Model == "" {
		return nil, remembered{}, usagef("there is no model: give --base-url URL and --model NAME, or --script FILE")
	}
	model, err := openai.New(config)
	if err != nil {
		return nil, remembered{}, usageError{error: err}
	}
	return model, remembered{BaseURL: withoutCredentials(config.BaseURL), Model: config.Model}, nil
}

func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}
