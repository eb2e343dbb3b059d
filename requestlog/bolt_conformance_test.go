package requestlog_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/storetest"
)

func TestBoltConforms(t *testing.T) {
	dir := t.TempDir()
	storetest.Run(t, func(t *testing.T, name string) requestlog.Store {
		b, err := requestlog.OpenBolt(filepath.Join(dir, name), requestlog.OpenCreate)
		if err != nil {
			t.Fatal(err)
		}
		return checkedBolt{b, t}
	})
}

// checkedBolt makes every test of the suite a test of Check.
type checkedBolt struct {
	*requestlog.Bolt
	t *testing.T
}

func (b checkedBolt) Close() error {
	return errors.Join(b.Check(context.WithoutCancel(b.t.Context())), b.Bolt.Close())
}
