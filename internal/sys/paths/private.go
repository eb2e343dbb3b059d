package paths

import (
	"fmt"
	"os"
	"path/filepath"
)

// MakePrivate makes dir and its parent, which may lie in a folder that all users
// share, and checks that the parent is a real folder that only we can enter.
func MakePrivate(dir string) error {
	parent := filepath.Dir(dir)
	err := os.MkdirAll(parent, 0o700)
	if err == nil {
		if info, statErr := os.Lstat(parent); statErr != nil || !info.IsDir() || !private(info) {
			return fmt.Errorf("%s is not a private folder of this user's; remove it", parent)
		}
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("making a private temporary folder: %w", err)
	}
	return nil
}
