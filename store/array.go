package store

import (
	"encoding/binary"
	"time"

	"ticketsift/internal/ticket"
)

// array builds a one-dimensional array parameter in Postgres's binary format. pq.Array writes
// the text format, in which every byte of a batch is escaped here and parsed again by the server.
type array struct {
	buf []byte
	n   uint32
}

// Element types, by their fixed numbers in pg_type.
const (
	boolOID  = 16
	byteaOID = 17
	int8OID  = 20
	textOID  = 25
	timeOID  = 1184
	uuidOID  = 2950
)

// postgresEpoch is the year 2000, in Unix microseconds.
const postgresEpoch = 946684800 * 1e6

// reset empties the array and keeps its memory.
func (a *array) reset(oid uint32) {
	a.buf, a.n = a.buf[:0], 0
	for _, word := range []uint32{1, 1, oid, 0, 1} { // dimensions, may hold nulls, type, length, lower bound
		a.buf = binary.BigEndian.AppendUint32(a.buf, word)
	}
}

// param returns the finished array.
func (a *array) param() []byte {
	binary.BigEndian.PutUint32(a.buf[12:], a.n)
	return a.buf
}

func (a *array) start(size int) {
	a.n++
	a.buf = binary.BigEndian.AppendUint32(a.buf, uint32(size))
}

func (a *array) null() { a.start(-1) }

func (a *array) text(s string) {
	a.start(len(s))
	a.buf = append(a.buf, s...)
}

// bytes adds NULL for a nil slice.
func (a *array) bytes(b []byte) {
	if b == nil {
		a.null()
		return
	}
	a.start(len(b))
	a.buf = append(a.buf, b...)
}

func (a *array) int(n int64) {
	a.start(8)
	a.buf = binary.BigEndian.AppendUint64(a.buf, uint64(n))
}

func (a *array) bool(b bool) {
	if b {
		a.text("\x01")
	} else {
		a.text("\x00")
	}
}

// time adds NULL for the zero time.
func (a *array) time(t time.Time) {
	if t.IsZero() {
		a.null()
		return
	}
	a.int(t.UnixMicro() - postgresEpoch)
}

// hash adds NULL for the zero hash.
func (a *array) hash(h ticket.Hash) {
	if h == (ticket.Hash{}) {
		a.null()
		return
	}
	a.bytes(h[:])
}
