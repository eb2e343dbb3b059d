package enginetest_test

import (
	"testing"

	"github.com/turnstate/turnstate/engine/enginetest"
)

func TestRandomHistories(t *testing.T) {
	report, err := enginetest.Harness{}.Check(t.Context(), 1, 3000)
	t.Logf("%+v", report)
	if err != nil {
		t.Fatal(err)
	}
}
