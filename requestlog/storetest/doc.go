// Package storetest checks that a [requestlog.Store] keeps its contract.
//
// Call [Run] from one test, with a function that opens a log by name:
//
//	func TestStore(t *testing.T) {
//		dir := t.TempDir()
//		storetest.Run(t, func(t *testing.T, name string) requestlog.Store {
//			s, err := mystore.Open(filepath.Join(dir, name))
//			if err != nil {
//				t.Fatal(err)
//			}
//			return s
//		})
//	}
//
// The suite sees a store only through the interface, one handle at a time. What
// it does after a crash or on damaged storage, and how it shows a
// [requestlog.Peer], is for the store's own tests.
package storetest
