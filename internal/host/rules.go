package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/turnstate/turnstate/internal/input/rulesfile"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

// loadRules reads the rules file that was named, or else the default one. It
// denies tools the writing of both, since either would set the next start's rules.
func (h *Host) loadRules() (err error) {
	file := h.config.Rules
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() { // commands must still write to /dev/null
		h.policy.Deny.Paths = denyExisting(negotiation.Write, file)
	}
	if folder := configFolder(); folder != "" {
		usual := filepath.Join(folder, "rules.toml")
		info, err := os.Lstat(usual)
		switch {
		case errors.Is(err, fs.ErrPermission): // the folder is another user's, and as closed to tools
			if file == "" {
				h.warn("no rules are in force, since their folder is closed to you: %v", err)
			}
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && isPlaceholder(info):
			h.policy.Deny.Paths = append(h.policy.Deny.Paths, negotiation.Entry{Path: folder, Access: negotiation.Write, Scope: negotiation.Subtree})
		default: // the file may be a link out of the folder
			h.policy.Deny.Paths = append(h.policy.Deny.Paths, denyExisting(negotiation.Write, folder, usual)...)
			if file == "" {
				file = usual
			}
		}
	}
	if file == "" {
		return nil
	}
	if h.policy.Rules, err = rulesfile.Read(file); err != nil {
		return Misuse{fmt.Errorf("the rules file: %w", err)}
	}
	return nil
}

// RulesOf returns the rules file that was last named for a turn, if any.
func RulesOf(turn lineage.Turn) string {
	var before remembered
	if json.Unmarshal(turn.Meta, &before) != nil {
		return "" // the turn is new, or another program's
	}
	return before.Rules
}

// chooseModel is [Model.choose] for a turn that may go on under this host's rules.
// The log does not hold them, so a forgotten file would lift its denials unseen.
func (r *Runner) chooseModel(turn lineage.Turn) (_ toolruntime.Model, meta []byte, err error) {
	switch named, before := r.log.host.config.Rules, RulesOf(turn); {
	case named == "" && before != "" && !turn.Status.Over():
		r.log.host.warn("the turn has run under the rules in %s, which are not in force now, since that file was not named", before)
		r.Model.rules = before
	case isRegular(named): // a pipe or a device cannot be named again
		if r.Model.rules, err = filepath.Abs(named); err != nil {
			return nil, nil, err
		}
	}
	return r.Model.choose(turn)
}

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// isPlaceholder recognises what holds a missing denied path while a command runs.
func isPlaceholder(info fs.FileInfo) bool {
	const mode = fs.ModeSocket | fs.ModeSticky
	return info.Mode()&mode == mode
}

// configFolder returns our folder among the user's configuration, or "" if the
// user has none. A relative one would be looked for in the workspace.
func configFolder() string {
	dir, err := os.UserConfigDir()
	if err != nil { // a relative $XDG_CONFIG_HOME counts as unset
		dir = filepath.Join(os.Getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, "turnstate")
}

// under returns the policy of a command that reaches the log through a running
// host. It is that host's, and our own rules can only make it stricter.
func (h *Host) under(running negotiation.Policy) negotiation.Policy {
	ours, theirs := h.policy.Rules, running.Rules
	if len(ours.Ask) == 0 && ours.Allow.IsZero() && ours.Deny.IsZero() || fmt.Sprint(ours) == fmt.Sprint(theirs) {
		return running
	}
	h.warn("the host that holds the log started with other rules, and will not follow yours until it starts again with them")
	running.Rules.Ask = slices.Concat(theirs.Ask, ours.Ask)
	running.Rules.Deny = negotiation.Boundary{Deny: theirs.Deny}.Forbid(ours.Deny).Deny
	return running
}
