// Package sandbox runs commands that the kernel holds to a boundary.
//
//	box, err := sandbox.New(sandbox.Auto) // an error says why not, and what to do
//	tools = append(tools, box.Shell())
//
// [Sandbox.Start] runs any other process, such as a tool server, and [Diagnose]
// says what this machine can enforce. Confinement needs Linux on amd64 or arm64,
// and nothing installed.
//
// There is no set-up step. Each command's supervisor is the host's own
// executable, which this package takes over as it is initialised, before main.
// The initialisers of other packages may run in it first.
package sandbox
