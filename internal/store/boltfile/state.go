package boltfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/turnstate/turnstate/internal/store/pagecheck"
)

// version names the layout. Every layout keeps the state under the same key,
// with its version first and its checksum last.
const version = 1

var (
	stateBucket, stateKey     = []byte("turnstate"), []byte("state")
	recordBucket, indexBucket = []byte("records"), []byte("index")

	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

// state is rewritten by every commit. It says what must exist, which is what
// lets a reader tell an absence from a loss.
type state struct {
	tx      uint64   // bbolt's id of the commit, so that no older state passes
	count   Position // of the last record
	indexed Position // of the last record that the indexes cover
	roots   [indexes]uint32
}

const stateSize = 4 + 3*8 + 4*int(indexes) + 4

func (s state) encode() []byte {
	b := be.AppendUint32(make([]byte, 0, stateSize), version)
	for _, n := range []uint64{s.tx, uint64(s.count), uint64(s.indexed)} {
		b = be.AppendUint64(b, n)
	}
	for _, root := range s.roots {
		b = be.AppendUint32(b, root)
	}
	return be.AppendUint32(b, checksum(b))
}

func decodeState(b []byte) (state, error) {
	if len(b) < 8 || checksum(b[:len(b)-4]) != be.Uint32(b[len(b)-4:]) {
		return state{}, pagecheck.Damage("its state is missing or does not match its checksum")
	}
	if v := be.Uint32(b); v > version {
		return state{}, fmt.Errorf("the file has layout %d, and this release reads %d; %w", v, version, ErrNewer)
	} else if v != version || len(b) != stateSize {
		return state{}, pagecheck.Damage("its state is malformed")
	}
	s := state{tx: be.Uint64(b[4:]), count: Position(be.Uint64(b[12:])), indexed: Position(be.Uint64(b[20:]))}
	for i := range s.roots {
		s.roots[i] = be.Uint32(b[28+4*i:])
	}
	return s, nil
}
