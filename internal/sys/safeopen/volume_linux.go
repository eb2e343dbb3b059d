package safeopen

import "golang.org/x/sys/unix"

// searchOnly passes through a folder that cannot be read, as a path would.
const searchOnly = unix.O_PATH

// checkVolume refuses /proc wherever it is mounted.
func checkVolume(fd int) error {
	var volume unix.Statfs_t
	if err := unix.Fstatfs(fd, &volume); err != nil {
		return err
	}
	if volume.Type == unix.PROC_SUPER_MAGIC {
		return ErrProcess
	}
	return nil
}
