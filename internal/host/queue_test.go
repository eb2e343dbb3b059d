package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/store/boltfile"
	"github.com/turnstate/turnstate/requestlog"
)

// newHost returns the host of a new log. It calls slow when a wait is reported.
func newHost(t *testing.T, slow func()) *Host {
	h, err := New(Config{Log: filepath.Join(t.TempDir(), "log.db"), Warn: func(string) { slow() }})
	if err == nil {
		err = h.Use(t.Context(), Create, func(*Log) error { return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAnEditOutwaitsOtherCommands(t *testing.T) {
	for name, access := range map[string]Access{"a reader": Read, "a writer": Hold} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			holder := make(chan *Log, 1)
			h := newHost(t, func() { // only once the file's own lock would have refused
				select {
				case l := <-holder:
					_ = l.Close()
				default:
				}
			})
			l, err := h.Open(t.Context(), access)
			if err != nil {
				t.Fatal(err)
			}
			holder <- l
			if err := h.Use(t.Context(), Edit, func(*Log) error { return nil }); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestNobodyQueuesBehindAHostThatServes(t *testing.T) {
	h := newHost(t, func() {})
	err := h.Use(t.Context(), Hold, func(l *Log) error {
		if _, err := l.Serve(t.Context(), engine.Config{}); err != nil {
			return err
		}
		if _, err := h.Open(t.Context(), Hold); !errors.Is(err, requestlog.ErrLocked) || strings.Contains(err.Error(), "let go") {
			t.Errorf("a second host got %v", err)
		}
		return h.Use(t.Context(), Edit, func(guest *Log) error {
			if !guest.Held() {
				t.Error("an edit did not go through the socket")
			}
			return nil
		})
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAWaitThatIsCancelledLeavesTheQueueFree(t *testing.T) {
	h := newHost(t, func() {})
	err := h.Use(t.Context(), Hold, func(*Log) error {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := h.Open(ctx, Edit)
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := h.Use(t.Context(), Edit, func(*Log) error { return nil }); err != nil {
		t.Error(err)
	}
}

func TestAReaderCreatesNothing(t *testing.T) {
	h := newHost(t, func() {})
	folder := boltfile.Folder(string(h.Location))
	before, beforeErr := os.ReadDir(folder)
	useErr := h.Use(t.Context(), Read, func(*Log) error { return nil })
	after, afterErr := os.ReadDir(folder)
	if err := errors.Join(beforeErr, useErr, afterErr); err != nil || len(after) != len(before) {
		t.Errorf("the folder held %v, and now %v: %v", before, after, err)
	}
}
