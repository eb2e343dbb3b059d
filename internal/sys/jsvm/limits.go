package jsvm

const (
	// MaxMemory bounds a script's heap, and so any one message. It holds several
	// of the largest results, yet many scripts fit in a small machine.
	MaxMemory = 64 << 20
	// reserve is added once a script has failed, so that there is room to say why.
	reserve = 1 << 20
	// maxData is the kernel's backstop for what the interpreter does not count:
	// its stack, its allocator's slack, and Go's copies of messages.
	maxData = 16 * MaxMemory
)
