package tools

const (
	// maxPage bounds one result as JSON. It is under what the runtime shows a
	// model, so that no page is cut again and its next offset stays true.
	maxPage = 240 << 10
	// maxEdit bounds a file that edit_file holds in memory.
	maxEdit = 16 << 20
	// maxEntries bounds the names that list_dir holds in memory to sort.
	maxEntries = 100_000
	// entryOverhead is what a listed entry takes as JSON beyond its name.
	entryOverhead = 32
	// maxDenied bounds the search of denied folders for a file's other names.
	maxDenied = 100_000
	// writeLocks is how many files can be written at once, at best.
	writeLocks = 64
)
