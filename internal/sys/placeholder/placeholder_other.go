//go:build !linux

package placeholder

// Sweep does nothing: only Linux has placeholders.
func Sweep(string) {}
