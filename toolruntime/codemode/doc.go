// Package codemode lets a model write a JavaScript program that calls its other
// tools.
//
//	tools = append(tools, codemode.Tool(box))
//
// The program's calls are hidden: they meet the same boundary, budgets and
// denial as direct ones, but their arguments and results are never stored or
// shown. Only what the program returns or throws comes out.
//
// Each program runs in QuickJS, in a process of its own that is granted nothing.
// There is no set-up step: that process is the host's own executable, in which
// an init function runs the interpreter instead of main. The init functions of
// other packages may run in it first.
package codemode
