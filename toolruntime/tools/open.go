package tools

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/internal/sys/safeopen"
	"github.com/turnstate/turnstate/negotiation"
)

// open opens a regular file in dir, unless it is a denied one by another name.
func open(b negotiation.Boundary, dir *safeopen.Dir, name string, access negotiation.Access) (*os.File, fs.FileInfo, error) {
	flag := os.O_RDONLY
	if access == negotiation.Write {
		flag = os.O_RDWR
	}
	f, err := dir.Open(name, flag)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = checkAliases(b, dir.Path(name), info, access, safeopen.Shared(f))
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// checkAliases compares a file with each that a deny entry names, which a mount
// can show elsewhere, and one that has hard links with all below them too.
func checkAliases(b negotiation.Boundary, path string, file fs.FileInfo, access negotiation.Access, linked bool) error {
	searched := 0
	visit := func(_ string, e fs.DirEntry, _ error) error {
		switch searched++; {
		case e == nil: // not there, or closed to the host too
		case searched > maxDenied:
			return fmt.Errorf("%s has several hard links, and the denied folders are over the limit of %d entries to search for them; use a copy of it", path, maxDenied)
		case e.IsDir() && !linked:
			return fs.SkipDir
		case e.Type().IsRegular():
			if denied, err := e.Info(); err == nil && os.SameFile(file, denied) {
				return fmt.Errorf("%s is another name for a file that the boundary denies; do without it", path)
			}
		}
		return nil
	}
	for _, deny := range b.Deny.Paths {
		if deny.Access == negotiation.Write && access == negotiation.Read {
			continue
		}
		if err := filepath.WalkDir(paths.Actual(deny.Path), visit); err != nil {
			return err
		}
	}
	return nil
}
