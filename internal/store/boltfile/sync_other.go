//go:build !linux

package boltfile

import "os"

func syncData(file *os.File) error { return file.Sync() }
