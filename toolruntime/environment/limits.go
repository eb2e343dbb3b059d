package environment

import "time"

const (
	// maxName bounds a tenant, a user, a key or a name, like any id.
	maxName = 256
	// maxPointer bounds a git file that holds one path.
	maxPointer = 8 << 10
	// maxAttempts ends an edit of a setting that keeps losing races. Each loss
	// is another writer's success, so only heavy contention reaches it.
	maxAttempts = 64
	// switchAttempts is for the agent's switch, which must not override a user who is choosing too.
	switchAttempts = 2
	// maxGrants bounds one user's grants, since a listing looks each one up.
	maxGrants = 256
	// maxToken bounds a binding, which is read before anyone is trusted.
	maxToken = 16 << 10
	// skew is how far a signer's clock may be from ours.
	skew = 5 * time.Second
	// cacheLife is how stale a control plane's variables may be.
	cacheLife = 60 * time.Second
	// loadTimeout ends a shared load that hangs, since no caller's context applies to it.
	loadTimeout = 30 * time.Second
)
