package host

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/turnstate/turnstate/toolruntime/environment"
)

// Settings returns the settings that belong to this log alone, which hold the
// server's tokens. Unlike saved variables, they are never shared among the
// default logs.
func (l *Log) Settings() (environment.Settings, error) {
	if settings, inStore := l.Store.(environment.Settings); inStore {
		return settings, nil
	}
	return environment.File(string(l.Location()))
}

// UseTokens calls do with [Log.Settings]. It opens a log file only to create it,
// since a server may be holding it.
func (h *Host) UseTokens(ctx context.Context, access Access, do func(environment.Settings) error) error {
	if !h.Location.IsURL() {
		_, err := os.Stat(string(h.Location))
		if !errors.Is(err, fs.ErrNotExist) {
			settings, settingsErr := environment.File(string(h.Location))
			if err := errors.Join(err, settingsErr); err != nil {
				return err
			}
			return do(settings)
		}
	}
	return h.Use(ctx, access, func(l *Log) error {
		settings, err := l.Settings()
		if err != nil {
			return err
		}
		return do(settings)
	})
}
