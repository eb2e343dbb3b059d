// Package waitlist wakes only those who wait on a key, and keeps nothing for a
// key on which nobody waits.
package waitlist

import "sync"

// A List holds the waiters on each K, and wakes them with a V. The zero List is
// empty, and safe for concurrent use.
type List[K comparable, V any] struct {
	mu sync.Mutex
	on map[K]*Group[V]
}

// A Group is those who wait for one key's next wake.
type Group[V any] struct {
	Woken chan struct{}
	Value V // set before Woken closes

	members int
}

// Join adds a waiter, which must Leave whether or not it is woken.
func (l *List[K, V]) Join(key K) *Group[V] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.on == nil {
		l.on = map[K]*Group[V]{}
	}
	g := l.on[key]
	if g == nil {
		g = &Group[V]{Woken: make(chan struct{})}
		l.on[key] = g
	}
	g.members++
	return g
}

// Leave undoes a Join.
func (l *List[K, V]) Leave(key K, g *Group[V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g.members--
	if g.members == 0 && l.on[key] == g {
		delete(l.on, key)
	}
}

// Wake wakes those who wait on key.
func (l *List[K, V]) Wake(key K, value V) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.on[key]; g != nil {
		g.Value = value
		close(g.Woken)
		delete(l.on, key)
	}
}

// WakeAll wakes everyone, with the zero V.
func (l *List[K, V]) WakeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.on {
		close(g.Woken)
	}
	clear(l.on)
}

// Len returns how many keys are waited on.
func (l *List[K, V]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.on)
}
