package dotenv

const (
	// maxText bounds the text as UTF-8; every process gets a copy of its values.
	maxText = 1 << 20
	// maxVariables bounds the names, likewise.
	maxVariables = 1024
)
