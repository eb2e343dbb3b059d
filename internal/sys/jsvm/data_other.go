//go:build !linux || race

package jsvm

// limitData leaves memory to the interpreter's own limit: only Linux counts
// mappings as data, and the race detector's are far larger than any limit.
func limitData() error { return nil }
