package postgres

import "context"

// A confirmer commits a renewal of the lease. A standby receives commits in
// order, so once it has that one it has everything that was read before.
type confirmer struct{ store *Store }

func (c confirmer) Confirm(ctx context.Context) error {
	if err := c.store.writable(ctx); err != nil {
		return err
	}
	_, err := c.store.confirms.ask(ctx, struct{}{})
	return err
}

// confirm makes one commit for a batch of confirmations.
func (s *Store) confirm([]*call[struct{}, struct{}]) error {
	_, err := s.write(context.Background(), s.renewal())
	return err
}
