package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

// roleVariable makes this program a host, on the log that its argument names.
const roleVariable = "BENCH_ROLE"

// A host dies with so many requests pending, after so many turns. Their records
// are just short of what makes it index them, which is the worst case for opening.
const crashed, turnsBeforeCrash = 64, 3

func (b *bench) child(role, path string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, "/proc/self/exe", path)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stdout, os.Stderr
	return cmd
}

func (b *bench) crash(path string) error {
	err := b.child("crash", path).Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return nil
	}
	return fmt.Errorf("the host was not killed: %w", err)
}

func play(ctx context.Context, role, path string) error {
	eng, err := engine.Open(ctx, path, engine.Config{})
	if err != nil {
		return err
	}
	defer eng.Close()
	b := &bench{ctx: ctx, dir: filepath.Dir(path)}
	if role == "hold" {
		return b.holdPending(eng)
	}
	if err := together(crashed, func(n int) error {
		session := "crashed-" + sessionOf(n)
		for range turnsBeforeCrash {
			if err := b.cycles(eng, session); err != nil {
				return err
			}
		}
		_, err := b.leavePending(eng, session)
		return err
	}); err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// A waiter is a turn that waits for the answer to its request.
type waiter struct {
	request requestlog.RequestID
	woken   chan error
}

func (b *bench) leavePending(eng *engine.Engine, session requestlog.SessionID) (waiter, error) {
	seg, err := eng.Begin(b.ctx, engine.Turn{Session: session, Workspace: b.dir, Input: "Ship it."})
	if err != nil {
		return waiter{}, err
	}
	asked, woken := make(chan requestlog.RequestID), make(chan error, 1)
	go func() {
		_, err := seg.Ask(b.ctx, question(0), engine.ClientFunc(func(ctx context.Context, r lineage.Request) (negotiation.Answer, error) {
			asked <- r.ID
			return engine.Elsewhere().Ask(ctx, r)
		}))
		woken <- err
	}()
	select {
	case id := <-asked:
		return waiter{id, woken}, nil
	case err := <-woken:
		return waiter{}, fmt.Errorf("the request was not put: %w", err)
	}
}
