package environment

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/turnstate/turnstate/internal/store/boltfile"
	"github.com/turnstate/turnstate/internal/sys/paths"
)

// File returns the settings of the bbolt log at path, which need not exist yet.
// They lie in the log's private folder, which no tool can reach, and any number
// of processes can use them while one holds the log. Reading creates nothing.
func File(path string) (Settings, error) {
	log, err := paths.Resolve("", path)
	if err != nil {
		return nil, fmt.Errorf("the log's path: %w", err)
	}
	if paths.IsDir(log) {
		return nil, fmt.Errorf("the log %s is a folder; name a file", log)
	}
	return folder(filepath.Join(boltfile.Folder(filepath.FromSlash(log)), "settings")), nil
}

// A folder holds one file for each setting, so that a read costs only its own
// size and damage to one spares the rest. A file is two lines and the value:
//
//	turnstate setting 1
//	SHA-256(key 0 value), in hexadecimal
type folder string

const fileMagic = "turnstate setting 1\n"

func (f folder) path(key string) string {
	return filepath.Join(string(f), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

func header(key string, value []byte) []byte {
	return fmt.Appendf(nil, "%s%x\n", fileMagic, sha256.Sum256(append([]byte(key+"\x00"), value...)))
}

func (f folder) Setting(ctx context.Context, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(f.path(key))
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if n := len(header(key, nil)); len(data) >= n && bytes.Equal(data[:n], header(key, data[n:])) {
		return data[n:], nil
	}
	if version := 0; scanned(data, &version) && version > 1 {
		return nil, fmt.Errorf("%s: %w", f.path(key), errNewer)
	}
	return nil, fmt.Errorf("%s: %w; restore that file, or remove it and save the setting again", f.path(key), errDamaged)
}

func scanned(data []byte, version *int) bool {
	_, err := fmt.Fscanf(bytes.NewReader(data), "turnstate setting %d\n", version)
	return err == nil
}

func (f folder) SwapSetting(ctx context.Context, key string, old, value []byte) (bool, error) {
	if err := paths.MakePrivate(string(f)); err != nil {
		return false, err
	}
	lock, err := lockedfile.OpenFile(filepath.Join(string(f), "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	now, err := f.Setting(ctx, key)
	if err != nil || (now == nil) != (old == nil) || !bytes.Equal(now, old) {
		return false, err
	}
	if value != nil {
		err = f.replace(key, value)
	} else if now != nil {
		err = os.Remove(f.path(key))
	}
	if err == nil {
		// Whoever made the folders may have died before it could sync them.
		private := filepath.Dir(string(f))
		err = paths.SyncFolders(string(f), private, filepath.Dir(private))
	}
	return err == nil, err
}

// replace must be called with the lock held. It reuses one temporary name, so
// that killed writers leave at most one file behind.
func (f folder) replace(key string, value []byte) error {
	scratch, err := os.OpenFile(filepath.Join(string(f), "new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = scratch.Write(append(header(key, value), value...))
	if err = errors.Join(err, scratch.Sync(), scratch.Close()); err == nil {
		err = os.Rename(scratch.Name(), f.path(key))
	}
	if err != nil {
		return errors.Join(err, os.Remove(scratch.Name()))
	}
	return nil
}
