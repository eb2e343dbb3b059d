package gitrepo

import "time"

// A stamp is what the kernel records of a file, and no command can forge. A time
// that is unknown is zero.
type stamp struct {
	born, changed time.Time
	shared        bool // it has another name, by which it could be changed later
}
