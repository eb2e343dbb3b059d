package main

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/google/uuid"
	_ "github.com/mattn/go-sqlite3" // the driver

	"github.com/turnstate/turnstate/requestlog"
)

// The first index is the compare-and-swap, and the second finds a request.
const liteSchema = `
	create table records (session text not null, seq integer not null, key blob, frame blob not null);
	create unique index by_session on records (session, seq);
	create index by_key on records (key) where key is not null`

// A lite stores frames that are already sealed, and so does none of the engine's
// work. It has one connection, since SQLite has one writer.
type lite struct {
	db                    *sql.DB
	insert, begin, commit *sql.Stmt
	mu                    sync.Mutex
	queue                 chan queued
	writer                sync.WaitGroup
}

type liteRow struct {
	session    requestlog.SessionID
	seq        requestlog.Seq
	key, frame []byte
}

type queued struct {
	liteRow
	done chan error
}

// openSQLite returns a database that holds all the records of a log.
func openSQLite(path, log string) (*lite, error) {
	db, err := sql.Open("sqlite3", path+"?_journal_mode=WAL&_synchronous=FULL&_cache_size=-65536&_mutex=no")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	l := &lite{db: db, queue: make(chan queued, crowd)}
	if err := errors.Join(requireFull(db), l.load(log)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	l.writer.Go(l.commitGroups)
	return l, nil
}

func requireFull(db *sql.DB) error {
	var journal string
	var synchronous int
	err := db.QueryRow("select * from pragma_journal_mode, pragma_synchronous").Scan(&journal, &synchronous)
	if err == nil && (journal != "wal" || synchronous != 2) {
		return fmt.Errorf("its journal is %s and synchronous is %d, not WAL and FULL", journal, synchronous)
	}
	return err
}

func (l *lite) load(log string) error {
	if _, err := l.db.Exec(liteSchema); err != nil {
		return err
	}
	var errs [3]error
	l.insert, errs[0] = l.db.Prepare("insert into records values (?, ?, ?, ?)")
	l.begin, errs[1] = l.db.Prepare("begin immediate")
	l.commit, errs[2] = l.db.Prepare("commit")
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	err := l.transaction(func() error {
		return eachFrame(log, new(int64), func(f requestlog.Frame) error {
			row := liteRow{session: "old-" + f.Session(), seq: f.Seq(), frame: f.Bytes()}
			if key := f.Key(); key != (requestlog.Key{}) {
				row.key = key[:]
			}
			return l.put(row)
		})
	})
	if err == nil {
		_, err = l.db.Exec("pragma wal_checkpoint(truncate)")
	}
	return err
}

func (l *lite) put(r liteRow) error {
	_, err := l.insert.Exec(string(r.session), int64(r.seq), r.key, r.frame)
	return err
}

func (l *lite) transaction(do func() error) error {
	if _, err := l.begin.Exec(); err != nil {
		return err
	}
	doErr := do()
	_, err := l.commit.Exec()
	return errors.Join(doErr, err)
}

// each stores a record in a transaction of its own.
func (l *lite) each(r liteRow) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.put(r)
}

// grouped stores a record in one transaction with all that are waiting.
func (l *lite) grouped(r liteRow) error {
	q := queued{r, make(chan error, 1)}
	l.queue <- q
	return <-q.done
}

func (l *lite) commitGroups() {
	for first := range l.queue {
		group := []queued{first}
		err := l.transaction(func() (err error) {
			for i := 0; i < len(group) && err == nil; i++ {
				if err = l.put(group[i].liteRow); len(l.queue) > 0 { // take in those who come meanwhile
					group = append(group, <-l.queue)
				}
			}
			return err
		})
		for _, q := range group {
			q.done <- err
		}
	}
}

func (l *lite) close() {
	close(l.queue)
	l.writer.Wait()
	_ = l.db.Close() // the file is about to be removed
}

// storeAll stores frames as a session's next records, each durable before the next.
func storeAll(store func(liteRow) error, session requestlog.SessionID, seq *requestlog.Seq, frames []requestlog.Frame) error {
	for _, f := range frames {
		*seq++
		row := liteRow{session: session, seq: *seq, frame: f.Bytes()}
		if f.Key() != (requestlog.Key{}) {
			key := uuid.Must(uuid.NewV7())
			row.key = key[:]
		}
		if err := store(row); err != nil {
			return err
		}
	}
	return nil
}
