// Package gitrepo keeps what a tool writes from making the person's own git run
// a program.
//
// [Survey] finds the repositories that a workspace is in or lists, and their
// controls: the hooks, the config files, and the pointers that lead git to them.
// [Layout.Guard] denies those to a command, and [CheckWrite] to a file tool.
//
// Some names cannot be denied in advance, because git must be able to create them
// or fails on whatever holds them. [Watch.Disarm] looks at those once a command
// has ended, and [Recover] does after a crash.
//
// Git itself is never run, since a tool may be able to write to a folder on the
// host's PATH.
package gitrepo
