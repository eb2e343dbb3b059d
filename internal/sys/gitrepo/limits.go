package gitrepo

const (
	// maxFile bounds a config file or a pointer, which a tool may have written.
	maxFile = 4 << 20
	// maxIncludes is how deep git itself follows includes.
	maxIncludes = 10
	// maxModuleDepth bounds the folders in the name of a submodule.
	maxModuleDepth = 32
	// maxUnchanged is how many folders are searched for new repositories although
	// their own entries have not changed. It keeps the search near a millisecond.
	maxUnchanged = 128
	// restoreTries is how many milliseconds a config's return from its shelter
	// waits for the person's git, which holds its lock for far less.
	restoreTries = 100
)
