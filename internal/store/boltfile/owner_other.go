//go:build !unix

package boltfile

import "io/fs"

// chown has nothing to do where a file inherits its access from its folder.
func chown(string, fs.FileInfo) error { return nil }
