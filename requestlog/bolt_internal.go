package requestlog

import "context"

// Internal is for package engine. What it returns may change in any release.
func (b *Bolt) Internal() any { return boltInternal{b} }

// boltInternal has the methods that only make an engine faster. Package engine
// names them in interfaces.
type boltInternal struct{ bolt *Bolt }

func (in boltInternal) CheckFrames(ctx context.Context, visit func(Frame)) error {
	return in.bolt.checkFrames(ctx, visit)
}

func (in boltInternal) Moved(ctx context.Context, since uint64) (sessions []SessionID, now uint64, ok bool, err error) {
	return in.bolt.movedSince(ctx, since)
}
