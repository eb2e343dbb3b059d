package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

// An environ is a command's variables, as NAME=value.
type environ []string

func (e environ) get(name string) string {
	for _, pair := range e {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// list returns the absolute paths in a variable such as PATH.
func (e environ) list(name string) []string {
	return slices.DeleteFunc(filepath.SplitList(e.get(name)), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// has takes no notice of letter case, as npm and curl take none.
func (e environ) has(name string) bool { return slices.ContainsFunc(e, named(name)) }

func (e *environ) unset(name string) { *e = slices.DeleteFunc(*e, named(name)) }

func (e *environ) add(name, value string) { *e = append(*e, name+"="+value) }

func named(name string) func(pair string) bool {
	return func(pair string) bool {
		own, _, _ := strings.Cut(pair, "=")
		return strings.EqualFold(own, name)
	}
}
