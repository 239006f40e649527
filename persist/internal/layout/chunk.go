package layout

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/cairnmq/cairn/persist/codec"
)

// A record starts with its form.
const (
	formHole   = 0 // nothing follows: the message was removed, and its chunk rewritten
	formInline = 1
	formPacked = 2
)

// Record is one stored message. A chunk is a count of two bytes and then that many
// records, and a shelved message is one record.
type Record struct {
	At, Expires int64 // when it entered the queue, and its deadline
	Failures    uint32
	Size        uint32 // of its body
	Head        []byte
	// Its body is Body if Pack is 0, and otherwise lies in that pack.
	Body             []byte
	Pack, PackOffset uint64
}

// Append encodes the record.
func (m *Record) Append(b []byte) []byte {
	form := byte(formInline)
	if m.Pack != 0 {
		form = formPacked
	}
	b = codec.Uint(codec.Uint(codec.Uint(append(b, form), uint64(m.At)), uint64(m.Expires)), uint64(m.Failures))
	b = codec.Uint(codec.Bytes(b, m.Head), uint64(m.Size))
	if form == formPacked {
		return codec.Uint(codec.Uint(b, m.Pack), m.PackOffset)
	}
	return append(b, m.Body...)
}

// AppendHole encodes a record that only keeps a removed message's place.
func AppendHole(b []byte) []byte { return append(b, formHole) }

// Parse reads the next record, whose bytes stay the reader's. It is false for a hole,
// and for damage, which r then reports.
func (m *Record) Parse(r *codec.Reader) bool {
	form := r.Uint()
	if form == formHole {
		return false
	}
	m.At, m.Expires, m.Failures = int64(r.Uint()), int64(r.Uint()), uint32(r.Uint())
	m.Head = r.Bytes()
	m.Size = uint32(r.Uint())
	switch form {
	case formInline:
		m.Pack, m.PackOffset, m.Body = 0, 0, r.Take(uint64(m.Size))
	case formPacked:
		m.Pack, m.PackOffset, m.Body = r.Uint(), r.Uint(), nil
		if m.Pack == 0 { // it would pass for a message without a body
			r.Reject()
		}
	default:
		r.Reject()
	}
	return r.Err() == nil
}

// StartChunk begins a chunk in the memory of b. Its records follow, and then EndChunk.
func StartChunk(b []byte) []byte { return append(b[:0], 0, 0) }

// EndChunk fills in how many records a chunk has.
func EndChunk(chunk []byte, count int) { binary.BigEndian.PutUint16(chunk, uint16(count)) }

// OpenChunk gives a chunk's count and a reader at its first record.
func OpenChunk(value []byte) (int, codec.Reader) {
	r := codec.NewReader(value)
	count := r.Take(2)
	if count == nil {
		return 0, r
	}
	return int(binary.BigEndian.Uint16(count)), r
}

// Mark is what has happened to a message that is still queued.
type Mark struct {
	NotBefore int64  // it waits until then for its next delivery
	Failures  uint32 // its failed deliveries
	Seen      bool   // a consumer may have seen it
}

// IndexedMark is the mark of the message at Index in its chunk.
type IndexedMark struct {
	Index uint16
	Mark  Mark
}

// ChunkState is the small, changing record beside a chunk, which itself stays as it is.
type ChunkState struct {
	Removed []byte        // a bit for each message
	Marks   []IndexedMark // by index
	Dues    []int64       // the chunk's entries in the expiry index
}

// IsRemoved says whether the message at index i has been removed.
func (st *ChunkState) IsRemoved(i int) bool {
	return i/8 < len(st.Removed) && st.Removed[i/8]&(1<<(i%8)) != 0
}

// Grow makes room to remove any of count messages.
func (st *ChunkState) Grow(count int) {
	st.Removed = append(st.Removed, make([]byte, max(0, (count+7)/8-len(st.Removed)))...)
}

// Remove needs Grow to have been called.
func (st *ChunkState) Remove(i int) { st.Removed[i/8] |= 1 << (i % 8) }

// CountRemoved counts the messages that have been removed.
func (st *ChunkState) CountRemoved() (n int) {
	for _, b := range st.Removed {
		n += bits.OnesCount8(b)
	}
	return n
}

// FindMark gives the place in Marks where a message's mark is, or would go.
func (st *ChunkState) FindMark(index uint16) (int, bool) {
	return slices.BinarySearchFunc(st.Marks, index, func(m IndexedMark, i uint16) int { return cmp.Compare(m.Index, i) })
}

// Append encodes the state.
func (st *ChunkState) Append(b []byte) []byte {
	b = codec.Uint(codec.Bytes(b, st.Removed), uint64(len(st.Marks)))
	for _, m := range st.Marks {
		b = codec.Uint(codec.Uint(b, uint64(m.Index)), uint64(m.Mark.Failures))
		b = codec.Bool(codec.Int(b, m.Mark.NotBefore), m.Mark.Seen)
	}
	b = codec.Uint(b, uint64(len(st.Dues)))
	for _, due := range st.Dues {
		b = codec.Int(b, due)
	}
	return b
}

// Parse undoes Append, in the memory that st has.
func (st *ChunkState) Parse(value []byte) error {
	r := codec.NewReader(value)
	st.Removed = append(st.Removed[:0], r.Bytes()...)
	st.Marks, st.Dues = st.Marks[:0], st.Dues[:0]
	for range r.Count() {
		index := uint16(r.Uint())
		st.Marks = append(st.Marks, IndexedMark{index, Mark{Failures: uint32(r.Uint()), NotBefore: r.Int(), Seen: r.Bool()}})
	}
	for range r.Count() {
		st.Dues = append(st.Dues, r.Int())
	}
	return r.Err()
}
