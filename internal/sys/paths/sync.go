package paths

import (
	"errors"
	"os"
	"runtime"
)

// SyncFolders makes the names in each folder durable.
func SyncFolders(folders ...string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder, and journals names
		return nil
	}
	for _, name := range folders {
		dir, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}
