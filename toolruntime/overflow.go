package toolruntime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/input/clip"
	"github.com/turnstate/turnstate/negotiation"
)

// ErrContextFull is what a [Model] wraps when a prompt is too long for it.
// [Runtime.Run] then shortens the history, tool results first, and tries again.
var ErrContextFull = errors.New("the model's context is full")

const shortenedNote = "This result was shortened, because the context was full. If you need the rest, ask for less at a time."

// makeRoom answers a model's [ErrContextFull] by recording a shorter history. It
// returns nil if the step should be tried again.
func (rt *Runtime) makeRoom(ctx context.Context, full error, tries int) error {
	// Read the history again: the replacement must hold input that came meanwhile.
	p, err := rt.Next(ctx)
	if err != nil {
		return err
	}
	history, count, saved := shorten(p.Messages)
	what := "tool results"
	// A long call or an earlier message would otherwise fill the context for good.
	if other, n, gain := shortenWriting(p.Messages); gain > writingWorthCutting*saved {
		history, count, saved, what = other, n, gain, "calls and earlier messages"
	}
	if count == 0 || tries >= maxShortenings {
		return fmt.Errorf("%w; shortening the history did not make room, so send a shorter message, start a new session, or give the model a longer context", full)
	}
	if err := rt.Compact(ctx, history); errors.Is(err, engine.ErrSteered) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w, and the history could not be shortened: %w; start a new session", full, err)
	}
	message := fmt.Sprintf("the model's context is full, so %d bytes were cut from %d of the %s that it is shown; the log keeps them whole", saved, count, what)
	if rt.config.Warn == nil {
		log.Print("turnstate: ", message)
	} else {
		rt.config.Warn(message)
	}
	return nil
}

// shorten returns a copy of history whose results take about half the space. It
// cuts the oldest and largest first. It leaves alone what the user or the boundary
// said: the answers to requests, and refusals.
func shorten(history []Message) (_ []Message, count, saved int) {
	type candidate struct {
		ToolResult
		part *Part
		rank int // its size times its age
	}
	var candidates []candidate
	requests, total := map[string]bool{}, 0
	history = slices.Clone(history)
	for i := range history {
		parts := slices.Clone(history[i].Parts)
		history[i].Parts = parts
		for j, part := range parts {
			switch p := part.(type) {
			case ToolCall:
				requests[p.ID] = p.Tool == requestTool
			case ToolResult:
				if !requests[p.ID] && (p.Code == "" || p.Code == negotiation.CodeFailed) {
					candidates = append(candidates, candidate{p, &parts[j], len(p.Content) * (len(history) - i)})
					total += len(p.Content)
				}
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.rank, a.rank) })
	for _, c := range candidates {
		if saved >= total/2 {
			break
		}
		shorter := c.shortenedBy(total/2 - saved)
		if gain := len(c.Content) - len(shorter.Content); gain > 0 {
			*c.part = shorter
			count, saved = count+1, saved+gain
		}
	}
	return history, count, saved
}

// shortenedBy returns r with only the start of its text, and a note that says so.
func (r ToolResult) shortenedBy(excess int) ToolResult {
	var e envelope
	text := string(r.Content) // a host's own history may hold anything
	if json.Unmarshal(r.Content, &e) == nil {
		if e.Error != nil {
			text = e.Error.Message
		} else if e.Result != nil && json.Unmarshal(e.Result, &text) != nil {
			text = string(e.Result)
		}
	}
	size := len(r.Content) - excess
	for keep := min(len(text), size); ; keep -= keep/8 + 1 { // quoting the text makes it longer
		start := clip.Text(text, max(keep, minShortened))
		e = succeeded(start)
		if r.Code != "" {
			e = failed(r.Code, "%s", start)
		}
		e.Note = shortenedNote
		if shorter := e.result(r.ID); len(shorter.Content) <= size || keep <= minShortened {
			return shorter
		}
	}
}

// shortenWriting returns a copy of history in which each long text and each long
// call's arguments keep only their first quarter. It leaves alone the user's latest
// message, which is the task, and what was asked of the user.
func shortenWriting(history []Message) (_ []Message, count, saved int) {
	const note = "shortened, because the context was full"
	history = slices.Clone(history)
	task := true
	for i, m := range slices.Backward(history) {
		if m.Role == RoleUser && task {
			task = false
			continue
		}
		history[i].Parts = slices.Clone(m.Parts)
		for j, part := range m.Parts {
			switch p := part.(type) {
			case Text:
				if len(p) > longWriting {
					shorter := Text(clip.Text(string(p), len(p)/4) + "… (" + note + ")")
					history[i].Parts[j], count, saved = shorter, count+1, saved+len(p)-len(shorter)
				}
			case ToolCall:
				if size := len(p.Args); size > longWriting && p.Tool != requestTool {
					p.Args = succeeded(map[string]string{note: clip.Text(string(p.Args), size/4)}).Result
					history[i].Parts[j], count, saved = p, count+1, saved+size-len(p.Args)
				}
			}
		}
	}
	return history, count, saved
}
