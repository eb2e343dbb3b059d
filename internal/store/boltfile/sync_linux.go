package boltfile

import (
	"os"
	"syscall"
)

// syncData skips the file's times, as bbolt's own sync does.
func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
