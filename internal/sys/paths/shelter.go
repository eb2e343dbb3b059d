package paths

import (
	"os"
	"path"
	"strings"
)

// While a command runs, a repository's config is moved into the folder Shelter
// beside it, and a link takes its place; package gitrepo says why. The file is
// judged and stored by its usual name all along, so that no deny entry misses it.
const (
	Shelter = "turnstate-shelter"
	// SheltersConfig is the text of that link.
	SheltersConfig = Shelter + "/config"
)

func unsheltered(name string) string {
	if dir, ok := strings.CutSuffix(name, "/"+SheltersConfig); ok {
		return dir + "/config"
	}
	return name
}

// Actual returns where the file with a resolved name lies at this moment.
func Actual(name string) string {
	if dir, base := path.Split(name); base == "config" {
		if target, err := os.Readlink(name); err == nil && target == SheltersConfig {
			return dir + target
		}
	}
	return name
}
