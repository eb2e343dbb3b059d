package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/requestlog"
)

// named is how many sessions a message names before it only counts them.
const named = 5

// chooseSession sets --session, if it was not given, to the latest.
func (a *app) chooseSession(l *log) error {
	if a.Session != "" {
		return nil
	}
	var unfinished []string
	var latest time.Time
	var chosen requestlog.SessionID
	for head, err := range l.Sessions(a.ctx, requestlog.Idle) {
		var last requestlog.Frame
		if err == nil {
			last, err = requestlog.At(a.ctx, l, head.Checkpoint.Session, head.Checkpoint.Seq)
		}
		if err != nil {
			return fmt.Errorf("finding the latest session, for want of --session: %w", err)
		}
		if head.Activity != requestlog.Idle {
			unfinished = append(unfinished, string(last.Session()))
		}
		if chosen == "" || last.Time().After(latest) {
			latest, chosen = last.Time(), last.Session()
		}
	}
	if chosen == "" {
		return fmt.Errorf(`the log %s has no session; begin one with "turnstate run"`, l.at)
	}
	if n := len(unfinished); n > 1 && !l.config.ReadOnly {
		if slices.Sort(unfinished); n > named {
			unfinished = append(unfinished[:named], "…")
		}
		return usagef("%d sessions are unfinished (%s), so choose one with --session", n, strings.Join(unfinished, ", "))
	}
	a.Session = chosen
	return nil
}

// checkHistory reads the earlier turns, which the model is sent and a restore
// does not look at. Damage there then parks the turn before a segment is claimed.
func (h *host) checkHistory() error {
	head, err := h.log.Head(h.ctx, h.Session)
	if errors.Is(err, requestlog.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	at := head.Checkpoint
	state, err := lineage.Restore(h.log.codec, at, h.log.Newest(h.ctx, at.Session, at.Seq))
	if err == nil && state.Turn().ID != "" {
		_, err = state.History(h.log.codec, h.log.Newest(h.ctx, at.Session, at.Seq))
	}
	return err
}

// only returns the session that was named, for a command whose default is all.
func (a *app) only() []requestlog.SessionID {
	if a.Session == "" {
		return nil
	}
	return []requestlog.SessionID{a.Session}
}
