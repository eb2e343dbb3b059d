package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/internal/secret"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func (e *Engine) secretKey() secret.Key { return e.config.SecretKey }

// hideSecrets returns an ask as it may be stored, by the paths that the agent named and the list that its turn began with.
//
// A fingerprint depends on the list, and turns with different lists may overlap. A call keeps the one that
// it first had among them, or a refusal or a run under one list would not count under the other.
func (d *draft) hideSecrets(asked record.Asked, named []string) (record.Asked, error) {
	lists := d.SecretsFor(asked.Asker.Turn)
	own, err := d.hideBy(lists[0], asked, named)
	if err != nil || len(lists) == 1 || d.Knows(asked.Asker.Turn, own.Fingerprint) {
		return own, err
	}
	for _, list := range lists[1:] {
		if other, err := d.hideBy(list, asked, named); err == nil && d.Knows(asked.Asker.Turn, other.Fingerprint) {
			own.Fingerprint, own.Key = other.Fingerprint, other.Key
			break
		}
	}
	return own, nil
}

func (d *draft) hideBy(list lineage.SecretList, asked record.Asked, named []string) (record.Asked, error) {
	paths, key := append(negotiation.SecretPaths(list.Secrets, asked.Tool), named...), d.session.engine.secretKey()
	if len(paths) == 0 {
		return asked, nil
	}
	masked, secrets, err := key.Mask(asked.Args, paths)
	switch {
	case err != nil:
		return asked, badArguments(fmt.Errorf("the arguments: %w", err))
	case len(secrets) == 0:
		return asked, nil
	case list.KeyID == "" || key.ID() != list.KeyID:
		// Under another key it would be another call, which no refusal or earlier run would cover.
		return asked, as(ErrNotAllowed, fmt.Errorf("%s is secret, and the key for secrets that this turn began with is missing; "+
			"put back the log's settings, or begin a new turn", secrets[0].Place))
	}
	asked.Args, asked.Secrets = masked, secrets
	if clean := key.Scrub(asked.Key, secrets); clean != asked.Key {
		asked.Key = secret.Mark + key.Tag("call key", []byte(asked.Key)).String()
	}
	asked.Fingerprint, err = fingerprint(asked.Tool, masked, secrets...)
	return asked, as(ErrInvalid, err)
}

func (d *draft) scrubSummary(summary string, secrets []record.Secret) string {
	return storable(d.session.engine.secretKey().Scrub(summary, secrets), maxReason)
}

// scrubResult returns a call's result with none of its secrets, or nil if they cannot be found in it.
func (d *draft) scrubResult(call lineage.Call, result json.RawMessage) json.RawMessage {
	if len(call.Secrets) == 0 || len(result) == 0 {
		return result
	}
	key := d.session.engine.secretKey()
	if slices.ContainsFunc(d.SecretsFor(call.Turn), func(list lineage.SecretList) bool { return list.KeyID != "" && list.KeyID != key.ID() }) {
		return nil
	}
	clean := key.ScrubJSON(result, call.Facts.Secrets)
	if _, err := valueOf("the result", clean); err != nil { // two names have become one
		return nil
	}
	return clean
}

// keepSecrets returns what stands for the secrets in a call that a person has changed.
func (d *draft) keepSecrets(original lineage.Call, args []byte) ([]record.Secret, requestlog.Digest, error) {
	paths := negotiation.SecretPaths(d.SecretsFor(original.Turn)[0].Secrets, original.Tool)
	for _, s := range original.Facts.Secrets {
		paths = append(paths, s.Path)
	}
	secrets, err := secret.Keep(args, paths, original.Facts.Secrets)
	if err != nil {
		return nil, requestlog.Digest{}, as(ErrInvalid, err)
	}
	changed, err := fingerprint(original.Tool, args, secrets...)
	return secrets, changed, as(ErrInvalid, err)
}
