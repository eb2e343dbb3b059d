package boltfile

import "bytes"

// Walk calls visit with each entry of ix from a key on, in order, until it returns
// false. For a node that cannot be read it gives the error, and the last key that
// the node could hold.
func (tx *Tx) Walk(ix Index, from Key, visit func(Entry, error) bool) {
	tx.walk([]byte{byte(ix)}, tx.state.roots[ix], from, visit)
}

func (tx *Tx) walk(name []byte, sum uint32, from Key, visit func(Entry, error) bool) bool {
	n, err := tx.node(name, sum)
	if err != nil {
		last := Key(bytes.Repeat([]byte{0xff}, len(from)))
		for depth, digit := range name[1:] {
			last[depth/2] ^= (0xf ^ digit) << (4 - depth%2*4)
		}
		return visit(Entry{Key: last}, err)
	}
	if !n.inner() {
		for i := n.search(&from); i < n.len(); i++ {
			if !visit(n.entry(i), nil) {
				return false
			}
		}
		return true
	}
	for digit := from.digit(len(name) - 1); digit < fanout; digit++ {
		if !tx.walk(append(name, digit), n.child(digit), from, visit) {
			return false
		}
		from = Key{}
	}
	return true
}

// Next returns the key after k, and whether there is one.
func (k Key) Next() (Key, bool) {
	for i := len(k) - 1; i >= 0; i-- {
		k[i]++
		if k[i] != 0 {
			return k, true
		}
	}
	return k, false
}

// WalkDown calls visit with each entry of ix below a key, in descending order,
// until it returns false or a node cannot be read.
func (tx *Tx) WalkDown(ix Index, before Key, visit func(Entry) bool) error {
	_, err := tx.walkDown([]byte{byte(ix)}, tx.state.roots[ix], &before, visit)
	return err
}

// walkDown takes a nil before for a node that lies wholly below the key.
func (tx *Tx) walkDown(name []byte, sum uint32, before *Key, visit func(Entry) bool) (more bool, _ error) {
	n, err := tx.node(name, sum)
	if err != nil {
		return false, err
	}
	if !n.inner() {
		end := n.len()
		if before != nil {
			end = n.search(before)
		}
		for i := end - 1; i >= 0; i-- {
			if !visit(n.entry(i)) {
				return false, nil
			}
		}
		return true, nil
	}
	top := fanout - 1
	if before != nil {
		top = int(before.digit(len(name) - 1))
	}
	for digit := top; digit >= 0; digit-- {
		if more, err := tx.walkDown(append(name, byte(digit)), n.child(byte(digit)), before, visit); !more {
			return false, err
		}
		before = nil
	}
	return true, nil
}
