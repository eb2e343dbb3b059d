package script

const (
	// maxLine is the limit of a record, so no longer step could be stored.
	maxLine = 16 << 20
	// maxScript bounds all the steps, which are held in memory.
	maxScript = 256 << 20
)
