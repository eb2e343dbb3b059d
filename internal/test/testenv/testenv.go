// Package testenv tells tests what to do when the machine lacks something.
package testenv

import (
	"os"
	"strconv"
	"testing"
)

// Skip skips a test that this machine cannot run. Under TURNSTATE_TEST_ALL,
// which CI sets, it fails instead.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("TURNSTATE_TEST_ALL") != "" {
		t.Fatalf("CI must run every test, but %s", why)
	}
	t.Skip(why)
}

// Count returns how many times to repeat something: what the environment
// variable says, or else usual.
func Count(t testing.TB, variable string, usual int) int {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q; give a positive number", variable, text)
	}
	return n
}

// MemoryDir returns a folder for temporary files whose syncs do not matter. It
// is in memory if the machine has such a folder.
func MemoryDir() string {
	const shared = "/dev/shm"
	probe, err := os.MkdirTemp(shared, "")
	if err != nil || os.Remove(probe) != nil {
		return os.TempDir()
	}
	return shared
}
