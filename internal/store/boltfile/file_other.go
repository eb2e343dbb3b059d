//go:build !linux

package boltfile

import (
	"io/fs"
	"os"
)

func syncData(file *os.File) error { return file.Sync() }

// statAgain reports whether name is still the file that was, and its size.
func statAgain(name string, was fs.FileInfo) (same bool, size int64, err error) {
	now, err := os.Stat(name)
	if err != nil {
		return false, 0, err
	}
	return os.SameFile(was, now), now.Size(), nil
}

func uncache(*os.File, int64, []byte) {}
