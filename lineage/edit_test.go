package lineage

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func TestAnEditGivesBackAnyBoundary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	expansion := func() (x negotiation.Expansion) {
		x.Network = random.IntN(2) == 0
		for range random.IntN(4) {
			x.Paths = append(x.Paths, negotiation.Entry{Path: fmt.Sprint(random.IntN(3))})
			x.Actions = append(x.Actions, negotiation.Action{Name: fmt.Sprint(random.IntN(3))})
		}
		for range random.IntN(3) {
			x.Hosts = append(x.Hosts, negotiation.Host(fmt.Sprint(random.IntN(3))))
		}
		return x
	}
	var before negotiation.Boundary
	for range 5000 {
		after := negotiation.Boundary{Revision: before.Revision + 1, Allow: expansion(), Turn: expansion(), Deny: expansion()}
		after.Once = append(before.Once[random.IntN(len(before.Once)+1):], expansion())
		got, err := applyEdit(before, difference(before, after))
		if err != nil || !got.Equal(after) || got.Revision != after.Revision {
			t.Fatalf("from %v to %v gave %v and %v", before, after, got, err)
		}
		before = after
	}
}

func TestAnEditThatDoesNotFitIsRefused(t *testing.T) {
	before := negotiation.Boundary{Once: []negotiation.Expansion{network, network}}
	for _, drop := range [][]uint64{{2}, {1, 0}, {0, 0}, {1 << 63}} {
		if _, err := applyEdit(before, &requestlog.Edit{Drop: drop}); err == nil {
			t.Errorf("dropping %v of 2 entries was accepted", drop)
		}
	}
}
