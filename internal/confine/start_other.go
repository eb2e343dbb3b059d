//go:build !linux

package confine

import (
	"context"
	"errors"
	"os"
)

// LandlockABI returns zero: Landlock is Linux's.
func LandlockABI() int { return 0 }

// Start returns once the command runs. It is killed when ctx ends. With no
// supervisor on this system, it can outlive a host that is killed.
func Start(ctx context.Context, s Spec, files Files) (p *Process, err error) {
	if s.Level != Unconfined {
		return nil, errors.ErrUnsupported
	}
	path := s.Args[0]
	if s.Self {
		if path, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	cmd := command(ctx, path, files)
	cmd.Args, cmd.Dir, cmd.ExtraFiles = s.Args, s.Dir, files.Extra
	cmd.Env = append([]string{}, s.Env...) // nil would mean the host's
	group(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Process{cmd: cmd, finish: func() error {
		_ = cmd.Cancel() // fails when nothing is left
		return nil
	}}, nil
}
