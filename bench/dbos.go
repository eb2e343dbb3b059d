package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // DBOS's own driver

	"github.com/turnstate/turnstate/requestlog"
)

// startDBOS returns tasks that run one turn's cycles as one workflow: a step for
// each request, and a message for each answer, sent before it is awaited so that
// nothing polls.
func startDBOS(ctx context.Context, path string, frames []requestlog.Frame) (prepare func(int) (task, error), stop func(), err error) {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=busy_timeout(5000)&_txlock=immediate")
	if err != nil {
		return nil, nil, err
	}
	outside, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", SQLiteSystemDB: db, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	proceed, done := make(chan struct{}), make(chan error) // so that its start and end are not timed
	turn := func(ctx dbos.Context, _ string) (string, error) {
		id, err := dbos.GetWorkflowID(ctx)
		<-proceed
		for n := 0; n < cyclesInTurn && err == nil; n++ {
			request, answer := frames[2*n].Bytes(), frames[2*n+1].Bytes()
			if _, err = dbos.RunAsStep(ctx, func(context.Context) ([]byte, error) { return request, nil }); err == nil {
				err = dbos.Send(outside, id, answer, "answer")
			}
			if err == nil {
				_, err = dbos.Recv[[]byte](ctx, "answer", time.Minute)
			}
		}
		done <- err
		return "Done.", err
	}
	dbos.RegisterWorkflow(outside, turn)
	stop = func() { _, _ = dbos.Shutdown(outside, time.Second), db.Close() } // the file is about to be removed
	if err := errors.Join(dbos.Launch(outside), requireFull(db)); err != nil {
		stop()
		return nil, nil, err
	}
	return func(int) (task, error) {
		handle, err := dbos.RunWorkflow(outside, turn, "Ship it.")
		return task{
			work: func() error {
				proceed <- struct{}{}
				return <-done
			},
			after: func() error {
				_, err := handle.GetResult()
				return err
			},
		}, err
	}, stop, nil
}
