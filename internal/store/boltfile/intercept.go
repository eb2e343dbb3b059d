package boltfile

import "sync"

// An Interceptor stands in for a commit, to the journal or to bbolt. To fail
// a write it returns an error without calling commit; to fail the last sync it
// calls commit and then returns an error.
type Interceptor func(commit func() error) error

var interceptors sync.Map // from a File's path

// Intercept is for tests. It routes every commit to the log whose resolved path
// is path through i, until stop is called.
func Intercept(path string, i Interceptor) (stop func()) {
	interceptors.Store(path, i)
	return func() { interceptors.Delete(path) }
}

func (f *File) intercept(commit func() error) error {
	if i, ok := interceptors.Load(f.path); ok {
		return i.(Interceptor)(commit)
	}
	return commit()
}
