// Package tools gives a model the files that the boundary allows.
//
//	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: tools.Files(), Client: askUser})
//
// The tools run in the host, on every system. Each opens the very path that was
// judged and follows no link in it. They refuse whatever is not a regular file
// or a folder, a hard link to a denied file, and everything in /proc.
//
// A write is durable when its call finishes, and one that fails leaves the old
// content. A file is replaced in one step, so that a crash leaves the old content
// or the new; it keeps its owner and permissions, but not its extended
// attributes. It is written in place instead if it has several hard links, if
// nothing may be created beside it, if its owner cannot be kept, and on Windows.
package tools
