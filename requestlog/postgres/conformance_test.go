package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/turnstate/turnstate/internal/testpg"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
	"github.com/turnstate/turnstate/requestlog/storetest"
)

func TestStoreConforms(t *testing.T) {
	t.Parallel()
	urls := map[string]string{}
	storetest.Run(t, func(t *testing.T, name string) requestlog.Store {
		if urls[name] == "" {
			urls[name] = testpg.URL(t)
		}
		s, err := postgres.Open(t.Context(), urls[name], postgres.Config{})
		if err != nil {
			t.Fatal(err)
		}
		return checked{s, t}
	})
}

// checked makes every test of the suite a test of Check.
type checked struct {
	*postgres.Store
	t *testing.T
}

func (s checked) Close() error {
	return errors.Join(s.Check(context.WithoutCancel(s.t.Context())), s.Store.Close())
}
