package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// A statement goes to the server unnamed, with its types stated and its values
// in binary. So it needs no round trip to prepare it and no state in the
// connection, whatever the pool's query mode.
type statement struct {
	sql    string
	params []param
}

type param struct {
	oid   uint32
	value []byte // nil is null
}

var be = binary.BigEndian

func bytea(b []byte) param { return param{pgtype.ByteaOID, b} }
func text(s string) param  { return param{pgtype.TextOID, []byte(s)} }
func bigint(n int64) param { return param{pgtype.Int8OID, be.AppendUint64(nil, uint64(n))} }

// byteas is an array of one value for each item.
func byteas[T any](items []T, value func(T) []byte) param {
	b := arrayHeader(pgtype.ByteaOID, len(items))
	for _, item := range items {
		v := value(item)
		b = append(be.AppendUint32(b, uint32(len(v))), v...)
	}
	return param{pgtype.ByteaArrayOID, b}
}

func bigints[T any](items []T, value func(T) int64) param {
	b := arrayHeader(pgtype.Int8OID, len(items))
	for _, item := range items {
		b = be.AppendUint64(be.AppendUint32(b, 8), uint64(value(item)))
	}
	return param{pgtype.Int8ArrayOID, b}
}

// arrayHeader says: one dimension, no nulls, n elements, counted from 1.
func arrayHeader(element uint32, n int) []byte {
	b := make([]byte, 0, 20+n*48)
	for _, word := range [...]uint32{1, 0, element, uint32(n), 1} {
		b = be.AppendUint32(b, word)
	}
	return b
}

// A row is binary values, of which nil is null.
type row [][]byte

// number reads a boolean, or an integer of any width. Null is zero.
func (r row) number(column int) (n uint64) {
	for _, digit := range r[column] {
		n = n<<8 | uint64(digit)
	}
	return n
}

func (r row) is(column int) bool { return r.number(column) != 0 }
