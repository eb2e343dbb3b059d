// Package placeholder holds the name of a missing file while commands run.
//
// A mount needs something to cover, so a denied path that does not exist gets a
// placeholder on the host. Removing one would uncover the path for every command.
// So each command holds a shared lock on the folder, and the last to leave
// sweeps it. Placeholders are known by their mode, so those that a crash left
// are swept too.
package placeholder
