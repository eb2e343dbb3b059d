//go:build unix && !linux

package safeopen

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY

func checkVolume(int) error { return nil }
