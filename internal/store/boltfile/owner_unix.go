//go:build unix

package boltfile

import (
	"io/fs"
	"os"
	"syscall"
)

// chown keeps upkeep by root from locking a log's own user out.
func chown(path string, like fs.FileInfo) error {
	if owner, ok := like.Sys().(*syscall.Stat_t); ok && int(owner.Uid) != os.Geteuid() {
		return os.Chown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}
