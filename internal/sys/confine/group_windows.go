package confine

import "os/exec"

// group leaves cmd as it is: cancelling it kills its first process only.
func group(*exec.Cmd) {}

// terminateGroup does nothing, since Windows has no such signal.
func terminateGroup(*exec.Cmd) {}
