// Package negotiation holds the rules by which an agent's tools gain access.
// It is pure: no I/O, no clock, no goroutines.
//
// A [Boundary] says what tools may touch now, and is the only authority. A
// call needs an [Expansion]; [Boundary.Judge] says whether that is covered,
// askable or in conflict. A person's [Answer], or a [Closure] when nobody
// answered, gives a request its [Outcome]. A [Budget] bounds how long a model
// may go on failing, and a [Status] says how its segment ended.
//
// The caller has two duties:
//
//  1. Resolve every path before it is judged: absolute, clean, with forward
//     slashes and no symbolic link. Package engine does so.
//  2. Treat the slices inside values as read-only. Methods return changed
//     copies, which may share memory with the original.
package negotiation
