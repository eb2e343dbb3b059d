package environment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
)

// Settings keep variables, grants and choices, apart from the log. [File] is one
// and the Postgres store another. They are safe for concurrent use.
type Settings interface {
	// Setting returns the value of key, or nil if it is unset. What cannot be
	// read is an error, and never unset.
	Setting(ctx context.Context, key string) ([]byte, error)
	// SwapSetting stores value if key still holds old, and returns once that is
	// durable. A nil old means unset, and a nil value deletes.
	SwapSetting(ctx context.Context, key string, old, value []byte) (swapped bool, err error)
}

// ErrChanged means that someone else changed a setting first. Nothing was written.
var ErrChanged = errors.New("someone else changed it first")

// These are not the log's errors, whose remedies would not help.
var (
	errDamaged = errors.New("it is damaged")
	errNewer   = errors.New("it is of a newer format; upgrade turnstate")
)

// format is the version of every stored value, and of a turn's admission.
const format = 1

type versioned[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func encode[T any](value T) ([]byte, error) { return json.Marshal(versioned[T]{format, value}) }

// decode never repeats the JSON package's errors, which quote their input.
func decode[T any](data []byte) (value T, err error) {
	var v versioned[json.RawMessage]
	err = json.Unmarshal(data, &v)
	if err == nil && v.Format > format {
		return value, errNewer
	}
	if err != nil || v.Format != format || json.Unmarshal(v.Value, &value) != nil {
		return value, errDamaged
	}
	return value, nil
}

// A setting is one key, whose value is a T. An unset one is the zero T.
type setting[T any] struct {
	store Settings
	key   string
}

// settingOf names a setting by its kind and then its owners, encoded so
// that two settings never share a key.
func settingOf[T any](store Settings, kind string, names ...string) setting[T] {
	for _, name := range names {
		kind += "/" + url.PathEscape(name)
	}
	return setting[T]{store, kind}
}

func (s setting[T]) get(ctx context.Context) (T, error) {
	value, _, err := s.read(ctx)
	return value, err
}

func (s setting[T]) read(ctx context.Context) (value T, data []byte, err error) {
	if s.store == nil {
		return value, nil, errors.New("the host has no Settings")
	}
	if data, err = s.store.Setting(ctx, s.key); err == nil && data != nil {
		value, err = decode[T](data)
	}
	if err != nil {
		err = fmt.Errorf("reading the setting %s: %w", s.key, err)
	}
	return value, data, err
}

// edit stores what change makes of the value. After a lost race it starts again,
// so every check in change holds for the value that is replaced.
func (s setting[T]) edit(ctx context.Context, attempts int, change func(*T) error) error {
	for range attempts {
		value, old, err := s.read(ctx)
		if err != nil {
			return err
		}
		if err := change(&value); err != nil {
			return err
		}
		data, err := encode(value)
		if err != nil {
			return err
		}
		// A value that is unchanged is swapped too: it may be that of an earlier
		// attempt, which can be read and yet is not durable.
		if swapped, err := s.store.SwapSetting(ctx, s.key, old, data); err != nil {
			return fmt.Errorf("writing the setting %s: %w", s.key, err)
		} else if swapped {
			return nil
		}
	}
	return fmt.Errorf("writing the setting %s: %w; try again", s.key, ErrChanged)
}
