package upkeep

const (
	// maxLine holds the largest record, 16 MiB, in base64.
	maxLine = 23 << 20
	// maxOpen and maxOpenBytes bound the sessions whose state a writer keeps, and
	// the records behind those states. Past either it reads them again at need.
	maxOpen, maxOpenBytes = 8192, 8 << 20
)
