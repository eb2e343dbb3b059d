package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/turnstate/turnstate/requestlog"
)

// Check verifies what cannot be seen through [requestlog.Store]: that every row
// matches its frame, that no record is missing, and that the heads and keys are
// exactly what the records imply. It fails with [requestlog.ErrDamaged]. Appends
// go on meanwhile, and only ctx limits how long it takes.
//
// It opens no frame, so digests and chains remain for the caller to verify.
func (s *Store) Check(ctx context.Context) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	open, cancel := s.whileOpen(ctx)
	defer cancel()
	if err := s.check(open); err != nil {
		return cmp.Or(s.usable(ctx), err)
	}
	return nil
}

// Each query has a snapshot of its own, and what it tests holds in every one.
func (s *Store) check(ctx context.Context) error {
	for _, err := range s.Sessions(ctx, requestlog.Idle) {
		if err != nil {
			return err
		}
	}
	for _, c := range []struct {
		sql   string
		judge func(row) error
	}{
		{`select session, seq, key, frame from @records`, func(r row) error {
			_, err := frameOf(r)
			return err
		}},
		{`select session, h.seq, r.n
			from @heads h full join (select session, count(*) as n from @records group by session) r using (session)
			where h.seq is distinct from r.n limit 1`, func(r row) error {
			return damaged("session %q has %d records, but its head names record %d", r[0], r.number(2), r.number(1))
		}},
		{`select session from @heads where activity < 0 limit 1`, func(r row) error { // which Sessions passed over
			return damaged("the head of session %q does not match its last record", r[0])
		}},
		{`select session from @keys k full join (
				select key, session, max(seq) as seq from @records where key is not null group by key, session) r using (key, session)
			where k.seq is distinct from r.seq limit 1`, func(r row) error {
			return damaged("the table of keys does not match the records of session %q", r[0])
		}},
	} {
		if err := s.scan(ctx, c.sql, c.judge); err != nil {
			return err
		}
	}
	return nil
}

// scan shows judge each row in turn, which it must not keep.
func (s *Store) scan(ctx context.Context, sql string, judge func(row) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows := conn.Conn().PgConn().ExecParams(ctx, s.expand(sql), nil, nil, nil, []int16{pgtype.BinaryFormatCode})
	var fault error
	for fault == nil && rows.NextRow() {
		fault = judge(rows.Values())
		if fault != nil {
			cancel() // rather than read the rest
		}
	}
	_, err = rows.Close()
	return cmp.Or(fault, err)
}
