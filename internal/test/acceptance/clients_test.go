package acceptance

import (
	"os"
	"regexp"
	"testing"
)

func TestTheClientsDependOnNothingAtRunTime(t *testing.T) {
	for manifest, dependencies := range map[string]string{
		"typescript/package.json": `"(dependencies|optionalDependencies)": *\{\s*"`,
		"python/pyproject.toml":   `(?m)^dependencies *= *\[\s*["']`,
	} {
		text, err := os.ReadFile("../../../clients/" + manifest)
		if err != nil || regexp.MustCompile(dependencies).Match(text) {
			t.Errorf("%s lists a dependency, or cannot be read (error: %v)", manifest, err)
		}
	}
}
