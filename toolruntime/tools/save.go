package tools

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/toolruntime"
)

var (
	locks    [writeLocks]sync.Mutex
	lockSeed = maphash.MakeSeed()
)

// lock keeps concurrent calls from losing each other's changes to a file.
func lock(path string) (unlock func()) {
	mu := &locks[maphash.String(lockSeed, path)%writeLocks]
	mu.Lock()
	return mu.Unlock
}

// create makes a file whole, or leaves none.
func create(dir *safeopen.Dir, name string, content []byte) error {
	f, err := dir.Create(name, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f, content), f.Close()); err != nil {
		return errors.Join(err, dir.Remove(name))
	}
	return unsure(dir.Sync())
}

func fill(f *os.File, content []byte) error {
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Sync()
}

// replace gives the open file f new content, or leaves it the old.
func replace(b negotiation.Boundary, dir *safeopen.Dir, name string, f *os.File, info fs.FileInfo, content []byte) error {
	spare := ".turnstate-" + rand.Text()
	if safeopen.Shared(f) || !b.Permits(dir.Path(spare), negotiation.Write) {
		return overwrite(f, info.Size(), content)
	}
	next, err := dir.Create(spare, 0o600)
	if err != nil {
		return overwrite(f, info.Size(), content)
	}
	imitated := safeopen.Imitate(next, info) == nil
	if imitated {
		err = fill(next, content)
	}
	if err = errors.Join(err, next.Close()); err == nil && imitated {
		if err = dir.Rename(spare, name); err == nil {
			return unsure(dir.Sync())
		}
	}
	_ = dir.Remove(spare) // if it stays, it is only clutter
	// A file that is a mount point is busy.
	if !imitated || errors.Is(err, syscall.EBUSY) {
		return overwrite(f, info.Size(), content)
	}
	return fmt.Errorf("%s is unchanged: %w", dir.Path(name), err)
}

// overwrite grows the file first and shortens it last, so that a full disk is
// met before an old byte is lost. If it fails, it puts the old bytes back.
func overwrite(f *os.File, size int64, content []byte) error {
	common := min(size, int64(len(content)))
	old := make([]byte, common)
	if _, err := f.ReadAt(old, 0); err != nil {
		return fmt.Errorf("%s is unchanged: %w", f.Name(), err)
	}
	touched := 0
	_, err := f.WriteAt(content[common:], common)
	if err == nil {
		touched = len(old)
		_, err = f.WriteAt(content[:common], 0)
	}
	if err == nil {
		err = f.Truncate(int64(len(content)))
	}
	if err == nil {
		return unsure(f.Sync())
	}
	_, undo := f.WriteAt(old[:touched], 0)
	if undo = errors.Join(undo, f.Truncate(size), f.Sync()); undo != nil {
		return unsure(errors.Join(err, undo))
	}
	return fmt.Errorf("%s is unchanged: %w", f.Name(), err)
}

// unsure marks a failure after which the file may hold either content.
func unsure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", toolruntime.ErrOutcomeUnknown, err)
}
