package boltfile

import "time"

const (
	// lockWait outlasts a process that is just exiting. A writer waits twice,
	// and must still be refused within a second.
	lockWait = 350 * time.Millisecond
	// lockPoll is how often the lock is tried. At bbolt's own 50 ms, a command
	// that reads in a loop could keep a writer out.
	lockPoll = 2 * time.Millisecond
	// mapSlack is address space mapped beyond the file. Mapping more waits for
	// every reader, so it should hardly ever happen.
	mapSlack = 1 << 30
	// minGrowth and maxGrowth bound a step of the file's growth, which costs a
	// sync: small enough to keep a tiny log tiny, large enough to be rare.
	minGrowth, maxGrowth = 16 << 10, 16 << 20
	// maxPrepared bounds the zeros that are written ahead at once, which the
	// commit that syncs them waits for.
	maxPrepared = 1 << 20
	// scratchSize holds the records of an ordinary commit, so that they are no garbage.
	scratchSize = 128 << 10
	// maxLeaf is the entries in a leaf of an index. bbolt keeps up to four
	// values together, and four such leaves fit in a page.
	maxLeaf = 44
	// maxValue is above any value that we store, and so bounds what a scan
	// reads on the word of a damaged length.
	maxValue = 17 << 20
	// indexFill leaves room for leaves to grow before their page splits.
	indexFill = 0.9
)
