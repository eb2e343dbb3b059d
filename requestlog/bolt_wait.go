package requestlog

import "context"

// Wait implements [Store].
func (b *Bolt) Wait(ctx context.Context, session SessionID, after Seq) error {
	for {
		w := b.waiters.Join(session) // first, so that an append after the read still wakes us
		h, err := b.head(ctx, session)
		pending := err == nil && h.Checkpoint.Seq <= after
		if pending {
			select {
			case <-w.Woken:
			case <-ctx.Done():
			case <-b.life.Done():
			}
		}
		b.waiters.Leave(session, w)
		if !pending {
			return err
		}
	}
}
