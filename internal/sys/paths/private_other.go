//go:build !unix

package paths

import "io/fs"

// private holds here because each user has a temporary folder of their own.
func private(fs.FileInfo) bool { return true }
