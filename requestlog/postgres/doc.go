// Package postgres is a [requestlog.Store] that a fleet of hosts can share, so
// that a turn that dies on one machine continues on another.
//
//	store, err := postgres.Open(ctx, "postgres://agent@db/agents", postgres.Config{})
//	eng, err := engine.New(ctx, store, engine.Config{})
//
// It keeps the same bytes as the bbolt store. The compare-and-swap on a
// session's head is the only fence; a lease, on the database's clock, merely
// says which hosts are alive. Every transaction is one round trip and leaves
// nothing behind in its connection, so a frozen host holds no lock and a
// transaction pooler may stand in between.
//
// The operator has two duties:
//
//  1. Leave the server's fsync on.
//  2. Fail over only to a synchronous standby. Any other may lack a denial.
package postgres
