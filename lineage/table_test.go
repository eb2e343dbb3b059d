package lineage

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestATableIsAMapWhoseCopiesNeverChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	tables, plain := []table[int, int]{{}}, []map[int]int{{}}
	for i := range 2000 {
		next, want, key := tables[i], maps.Clone(plain[i]), random.IntN(100)
		if random.IntN(3) == 0 {
			next.delete(key)
			delete(want, key)
		} else {
			next.put(key, i)
			want[key] = i
		}
		tables, plain = append(tables, next), append(plain, want)
	}
	for i, tab := range tables {
		got := map[int]int{}
		for key := range tab.all() {
			got[key] = *tab.get(key)
		}
		if !maps.Equal(got, plain[i]) || tab.len != len(got) || tab.get(100) != nil {
			t.Fatalf("version %d holds %v, want %v", i, got, plain[i])
		}
	}
}
