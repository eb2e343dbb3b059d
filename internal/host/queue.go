package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/turnstate/turnstate/internal/store/boltfile"
	"github.com/turnstate/turnstate/internal/store/remote"
	"github.com/turnstate/turnstate/requestlog"
)

// The log file's own lock cannot say whether its holder will be gone in a moment
// or in an hour. So commands queue on a second lock, the ticket:
//
//   - a writer holds the ticket until it closes the file, or serves the socket;
//   - a reader holds it only while it opens the file.
//
// Whoever has the ticket and still finds the file locked therefore faces either
// readers, who will finish and whom no new reader can join, or a host that is
// there to stay. The ticket only orders commands. The file's lock keeps the log
// safe, with or without it.
type ticket struct{ file *lockedfile.File }

// takeTicket waits for the ticket of the log at path. It returns an empty ticket
// if the lock's file cannot be opened, as for a backup or a read-only folder. A
// reader does not create that file.
func takeTicket(ctx context.Context, path string, access Access) (ticket, error) {
	flags := os.O_RDWR
	if access != Read {
		flags |= os.O_CREATE
	}
	taken := make(chan ticket)
	go func() { // a wait for a file lock cannot be cancelled
		file, _ := lockedfile.OpenFile(filepath.Join(boltfile.Folder(path), "queue"), flags, 0o600)
		t := ticket{file}
		select {
		case taken <- t:
		case <-ctx.Done():
			t.release()
		}
	}()
	select {
	case t := <-taken:
		return t, nil
	case <-ctx.Done():
		return ticket{}, context.Cause(ctx)
	}
}

func (t *ticket) release() {
	if t.file != nil {
		_ = t.file.Close() // nothing was written to it
		t.file = nil
	}
}

// openFile opens the log's file, or connects to the host that holds it.
func (h *Host) openFile(ctx context.Context, access Access) (requestlog.Store, ticket, error) {
	path := string(h.Location)
	if access == Create {
		if err := h.makeDefaultFolder(); err != nil {
			return nil, ticket{}, err
		}
	}
	if store, err := viaHost(ctx, path, access); !errors.Is(err, remote.ErrGone) {
		return store, ticket{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, queueWait, fmt.Errorf("%w, and has not let go in %s", requestlog.ErrLocked, queueWait))
	defer cancel()
	defer h.warnIfSlow("waiting for other commands to finish with the log")()
	t, err := takeTicket(ctx, path, access)
	if err != nil {
		return nil, t, err
	}
	store, err := awaitFile(ctx, path, access)
	if errors.Is(err, requestlog.ErrLocked) && t.file == nil {
		// The writer that is in our way may have made the queue just after we looked.
		t, _ = takeTicket(ctx, path, access)
		if t.file != nil {
			store, err = awaitFile(ctx, path, access)
		}
	}
	if _, isFile := store.(*requestlog.Bolt); err != nil || !isFile || access == Read {
		t.release()
	}
	return store, t, err
}

// awaitFile opens the file once its readers have finished.
func awaitFile(ctx context.Context, path string, access Access) (requestlog.Store, error) {
	for ctx.Err() == nil {
		if store, err := viaHost(ctx, path, access); !errors.Is(err, remote.ErrGone) {
			return store, err
		}
		file, err := requestlog.OpenBolt(path, modes[access])
		if !errors.Is(err, requestlog.ErrLocked) {
			return file, err
		}
		if access != Read && hasNoWriter(path) {
			continue
		}
		if store, err := viaHost(ctx, path, access); !errors.Is(err, remote.ErrGone) { // it was just starting
			return store, err
		}
		return nil, fmt.Errorf("%w, and %w", err, ErrNoSocket)
	}
	return nil, context.Cause(ctx)
}

var modes = [...]requestlog.OpenMode{Read: requestlog.OpenRead, Edit: requestlog.OpenWrite, Hold: requestlog.OpenWrite, Create: requestlog.OpenCreate}

// viaHost returns [remote.ErrGone] unless a host serves the log. A job that
// needs the file to itself is refused, unless that host is just exiting.
func viaHost(ctx context.Context, path string, access Access) (requestlog.Store, error) {
	if access == Read || access == Edit {
		return remote.Dial(ctx, path)
	}
	ctx, cancel := context.WithTimeout(ctx, brief) // a frozen host never answers
	defer cancel()
	client, err := remote.Dial(ctx, path)
	if errors.Is(err, remote.ErrGone) {
		return nil, err
	} else if err == nil {
		_ = client.Close() // it cannot fail
	}
	return requestlog.OpenBolt(path, modes[access])
}

func hasNoWriter(path string) bool {
	file, err := requestlog.OpenBolt(path, requestlog.OpenRead)
	return err == nil && file.Close() == nil
}

// warnIfSlow warns unless the function that it returns is called soon.
func (h *Host) warnIfSlow(format string, args ...any) (done func()) {
	warned := make(chan struct{})
	timer := time.AfterFunc(notice, func() {
		defer close(warned)
		h.warn(format, args...)
	})
	return func() {
		if !timer.Stop() {
			<-warned
		}
	}
}
