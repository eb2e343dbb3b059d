package pagecheck

import (
	"errors"
	"hash/fnv"
	"io"
	"math"
)

// ErrForeign is the damage of a bbolt file that we did not write.
const ErrForeign Damage = "it is a bbolt database, but not a turnstate log"

// A Meta is what a meta page says of one commit.
type Meta struct {
	Tx       uint64
	Root     uint64 // the page of the buckets
	Freelist uint64
	Pages    uint64 // how many are in use or on the freelist
}

const (
	magic, boltVersion = 0xED0CDAED, 2
	metaSize           = headerSize + 64
)

// ReadMeta returns the meta page numbered id, 0 or 1.
func ReadMeta(r io.ReaderAt, id uint64) (Meta, error) {
	p := make(page, metaSize)
	n, err := r.ReadAt(p, int64(id)*PageSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return Meta{}, err
	}
	b, sum := p[headerSize:], fnv.New64a()
	sum.Write(b[:56])
	m := Meta{Root: native.Uint64(b[16:]), Freelist: native.Uint64(b[32:]), Pages: native.Uint64(b[40:]), Tx: native.Uint64(b[48:])}
	switch {
	case id == 0 && n == 0:
		return Meta{}, Damage("the file is empty")
	case id == 0 && native.Uint32(b) != magic:
		return Meta{}, Damage("the file does not start as a turnstate log does")
	case n < metaSize:
		return Meta{}, Damagef("the file is cut short, before the end of meta page %d", id)
	case p.id() != id || p.kind() != metaPage || sum.Sum64() != native.Uint64(b[56:]):
		return Meta{}, Damagef("meta page %d does not match its checksum", id)
	case native.Uint32(b[4:]) != boltVersion || native.Uint32(b[8:]) != PageSize || m.Freelist == math.MaxUint64:
		return Meta{}, ErrForeign
	}
	return m, nil
}

// Latest returns the last commit of a file of that size. Both meta pages must
// be whole: bbolt would pass over a damaged one, and with it perhaps a commit
// that was acknowledged.
func Latest(r io.ReaderAt, size int64) (Meta, error) {
	m, err := ReadMeta(r, 0)
	if err != nil {
		return Meta{}, err
	}
	other, err := ReadMeta(r, 1)
	if err != nil {
		return Meta{}, err
	}
	if other.Tx > m.Tx {
		m = other
	}
	if m.Pages > uint64(size)/PageSize {
		return Meta{}, Damagef("the file is cut short, to %d of its %d bytes", size, m.Pages*PageSize)
	}
	return m, nil
}

// Free returns the pages that m's freelist names, in order.
func (m Meta) Free(file []byte) ([]uint64, error) {
	p, err := pageAt(file, m.Freelist)
	if err != nil {
		return nil, err
	}
	ids, count := p[headerSize:], uint64(p.count())
	if count == math.MaxUint16 {
		ids, count = ids[8:], native.Uint64(ids)
	}
	if p.kind() != freelistPage || count > uint64(len(ids)/8) {
		return nil, Damagef("the freelist at page %d is malformed", m.Freelist)
	}
	free, last := make([]uint64, count), uint64(1)
	for i := range free {
		free[i] = native.Uint64(ids[i*8:])
		if free[i] <= last || free[i] >= m.Pages {
			return nil, Damagef("the freelist at page %d is out of order or range", m.Freelist)
		}
		last = free[i]
	}
	return free, nil
}
