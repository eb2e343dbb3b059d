package boltfile

import (
	"encoding/binary"

	"github.com/turnstate/turnstate/internal/store/pagecheck"
)

// A Position is a record's place in the file, counted from 1. Zero is none.
type Position uint64

// positionSize is the bytes of a stored Position: enough for a century at
// 80,000 records a second.
const positionSize = 6

func (p Position) append(b []byte) []byte {
	return be.AppendUint32(be.AppendUint16(b, uint16(p>>32)), uint32(p))
}

func positionOf(b []byte) Position { return Position(be.Uint16(b))<<32 | Position(be.Uint32(b[2:])) }

// spacers are empty entries that sort after every record. When bbolt splits a
// page it moves at least three entries to the new one. With two of them these,
// the old page stays full, and a large record is rewritten half as often.
var spacers = [...][]byte{{0xfe}, {0xff}}

// A Record is a frame and its place.
type Record struct {
	At    Position
	Back  Position // of its session's record before it
	Frame []byte
}

// trailerSize is the end of a frame that follows its body: the digest.
const trailerSize = 34

// recordSum leaves the frame's body to its digest, so that damage there stops
// only its own session.
func recordSum(key, value []byte, bodyAt int) uint32 {
	return checksum(key, value[4:bodyAt], value[len(value)-trailerSize:])
}

// Count returns the position of the last record.
func (tx *Tx) Count() Position { return tx.state.count }

// Append stores a frame, whose body starts after envelope bytes.
func (tx *Tx) Append(frame []byte, envelope int, back Position) (Position, error) {
	tx.next.count++
	at, distance := tx.next.count, uint64(0)
	if back != 0 {
		distance = uint64(at - back)
	}
	const header = 4 + 2*binary.MaxVarintLen64
	b := at.append(tx.room(positionSize + header + len(frame)))
	key, value := b, b[positionSize:positionSize+4]
	value = binary.AppendUvarint(binary.AppendUvarint(value, distance), uint64(envelope))
	bodyAt := len(value) + envelope
	value = append(value, frame...)
	be.PutUint32(value, recordSum(key, value, bodyAt))
	return at, tx.put(&tx.records, key, value)
}

// room returns an empty slice of that capacity, which lasts as long as the commit.
func (tx *Tx) room(n int) (b []byte) {
	if n > len(tx.spare) {
		return make([]byte, 0, n)
	}
	b, tx.spare = tx.spare[:0:n], tx.spare[n:]
	return b
}

// Record returns the record at a position that must hold one.
func (tx *Tx) Record(at Position) (Record, error) {
	key := at.append(tx.key[:0])
	value, err := tx.records.Get(key)
	if err != nil {
		return Record{}, err
	}
	r, ok := decodeRecord(key, value)
	if !ok || at > tx.state.count {
		return Record{}, pagecheck.Damagef("the record at position %d is missing or does not match its checksum", at)
	}
	return r, nil
}

func decodeRecord(key, value []byte) (Record, bool) {
	if len(key) != positionSize || len(value) < 4+trailerSize {
		return Record{}, false
	}
	distance, n := binary.Uvarint(value[4:])
	envelope, m := binary.Uvarint(value[4+max(n, 0):])
	if n <= 0 || m <= 0 {
		return Record{}, false
	}
	r := Record{At: positionOf(key), Frame: value[4+n+m:]}
	if distance >= uint64(r.At) || len(r.Frame) < trailerSize || envelope > uint64(len(r.Frame)-trailerSize) {
		return Record{}, false
	}
	if distance != 0 {
		r.Back = r.At - Position(distance)
	}
	return r, be.Uint32(value) == recordSum(key, value, 4+n+m+int(envelope))
}
