package gitrepo

const (
	// maxFile bounds a config file or a pointer, which a tool may have written.
	maxFile = 4 << 20
	// maxIncludes is how deep git itself follows includes.
	maxIncludes = 10
	// maxModuleDepth bounds the folders in the name of a submodule.
	maxModuleDepth = 32
	// maxIndex is above the index of a repository with two million files.
	maxIndex = 256 << 20
	// maxNearest is how many folders are searched for repositories even if they have
	// not changed. It keeps the search to a millisecond or two.
	maxNearest = 64
	// lockTries is how many milliseconds the move of a config waits for the person's
	// git, which holds its lock for far less.
	lockTries = 100
	// readTries outlasts the moves of a config, and gives up on a link that leads nowhere.
	readTries = 4
	// aloneTries outlasts other commands that are only starting or ending.
	aloneTries = 8
)
