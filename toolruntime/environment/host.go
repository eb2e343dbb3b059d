package environment

// A Host says where turns run, and with which variables.
type Host struct {
	// Settings are required.
	Settings Settings
}
