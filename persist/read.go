package persist

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Stored is a message as a scan shows it. It and its bytes are valid only
// during the visit.
type Stored struct {
	Ref
	Mark
	At, Expires int64
	Head        []byte

	body       []byte
	packOffset uint64
	view       *view
}

// Body reads the message's body. If that fails it is nil, and the scan fails.
func (m *Stored) Body() []byte {
	if m.Pack == 0 {
		return m.body
	}
	pack := m.view.pack(layout.PackID{Space: layout.SpaceOf(m.Durable), Serial: m.Pack})
	if m.packOffset > uint64(len(pack)) || uint64(m.Size) > uint64(len(pack))-m.packOffset {
		m.view.check(fmt.Errorf("the body of message %d is missing from pack %d: %w", m.Seq, m.Pack, codec.ErrDamaged))
		return nil
	}
	return pack[m.packOffset:][:m.Size]
}

// view is one moment of the database, read through several iterators. It is
// short-lived, because it keeps deleted files on disk.
type view struct {
	store *Store
	iters []*engine.Iterator
	err   error

	packs     *engine.Iterator
	packID    layout.PackID
	packValue []byte
}

// iterate gives nil after an error, which close reports.
func (v *view) iterate(lower, upper []byte) *engine.Iterator {
	var it *engine.Iterator
	var err error
	if len(v.iters) == 0 {
		it, err = v.store.db.Iterate(lower, upper)
	} else {
		it, err = v.iters[0].Clone(lower, upper)
	}
	if v.check(err); err != nil {
		return nil
	}
	v.iters = append(v.iters, it)
	return it
}

func (v *view) value(it *engine.Iterator) []byte {
	value, err := it.Value()
	v.check(err)
	return value
}

func (v *view) pack(id layout.PackID) []byte {
	if v.packID == id {
		return v.packValue
	}
	if v.packs == nil {
		if v.packs = v.iterate(nil, nil); v.packs == nil {
			return nil
		}
	}
	v.packID, v.packValue = id, nil
	if v.packs.Find(layout.PackKey(nil, id, layout.PartData)) {
		v.packValue = v.value(v.packs)
	}
	if pieces := id.Pieces(); pieces > 1 && v.packValue != nil {
		v.packValue = append(make([]byte, 0, pieces*pieceBytes), v.packValue...)
		// Without a piece the pack is too short for its body, which the caller reports.
		for n := 1; n < pieces && v.packs.Find(layout.PieceKey(nil, id, n)); n++ {
			v.packValue = append(v.packValue, v.value(v.packs)...)
		}
	}
	return v.packValue
}

func (v *view) check(err error) {
	if v.err == nil {
		v.err = err
	}
}

// close fails the store if anything could not be read: going on would skip
// messages.
func (v *view) close() error {
	for _, it := range v.iters {
		v.check(it.Close())
	}
	return v.store.failure.FailOn(v.err)
}

// ScanMeta shows the caller's records whose keys start with prefix, without
// it. The bytes are valid only during the visit.
func (s *Store) ScanMeta(prefix []byte, visit func(key, value []byte) error) error {
	return s.db.ScanPrefix(layout.MetaKey(prefix), visit)
}

// ScanMetaRange shows the caller's records with lower <= key < upper, until visit is
// false. The bytes are valid only during the visit.
func (s *Store) ScanMetaRange(lower, upper []byte, backwards bool, visit func(key, value []byte) (bool, error)) (err error) {
	v := view{store: s}
	if it := v.iterate(layout.MetaKey(lower), layout.MetaKey(upper)); it != nil {
		start, step := it.First, it.Next
		if backwards {
			start, step = it.Last, it.Prev
		}
		for goesOn := start(); goesOn && err == nil; goesOn = goesOn && step() {
			if value := v.value(it); v.err == nil {
				goesOn, err = visit(it.Key()[1:], value)
			}
		}
	}
	return errors.Join(err, v.close())
}

// Meta shows one of the caller's records to read, and says whether it exists.
func (s *Store) Meta(key []byte, read func(value []byte) error) (bool, error) {
	found, err := s.db.Get(layout.MetaKey(key), read)
	return found, s.failure.FailOn(err)
}

// eachSpace gives a positioned iterator for each space in which a queue has
// keys between the bounds.
func (v *view) eachSpace(q *Queue, bounds func(space) (lower, upper []byte)) (iters [spaces]*engine.Iterator) {
	for sp := range q.space + 1 {
		if sp == durable || q.hasTransient.Load() {
			if it := v.iterate(bounds(sp)); it != nil && it.First() {
				iters[sp] = it
			}
		}
	}
	return iters
}

// earliest picks the space whose iterator stands at the lower key.
func earliest(iters [spaces]*engine.Iterator) (space, bool) {
	t, d := iters[transient], iters[durable]
	hasT, hasD := t != nil && t.Valid(), d != nil && d.Valid()
	if hasT && (!hasD || string(t.Key()[1:]) < string(d.Key()[1:])) {
		return transient, true
	}
	return durable, hasD
}

func (v *view) chunks(q *Queue, lane uint8, from, to uint64) [spaces]*engine.Iterator {
	return v.eachSpace(q, func(sp space) (lower, upper []byte) {
		// A chunk is filed under its last sequence, which may lie past to.
		return layout.ChunkKey(nil, sp, q.id, lane, from, layout.PartState), layout.ChunkKey(nil, sp, q.id, lane, to+chunkMessages, layout.PartState)
	})
}

// Scan shows the messages of a lane with from <= Seq < to, in order, until
// visit is false. From should be a known floor: a scan walks over whatever was
// deleted after it.
func (s *Store) Scan(q *Queue, lane uint8, from, to uint64, visit func(*Stored) bool) error {
	v := view{store: s}
	c := chunkCursor{view: &v}
	iters := v.chunks(q, lane, from, to)
	for more := from < to; more && v.err == nil; {
		sp, ok := earliest(iters)
		if !ok {
			break
		}
		more = c.visit(iters[sp], sp, func(m *Stored) bool { return m.Seq < from || m.Seq < to && visit(m) })
	}
	return v.close()
}

// chunkCursor reads chunks together with their states.
type chunkCursor struct {
	view    *view
	state   layout.ChunkState
	message Stored
}

// visit shows the live messages of the chunk at it, and leaves it at the next
// chunk.
func (c *chunkCursor) visit(it *engine.Iterator, sp space, visit func(*Stored) bool) bool {
	lane, last, part := layout.ParseChunkKey(it.Key())
	if part != layout.PartState {
		c.state.Removed, c.state.Marks = c.state.Removed[:0], c.state.Marks[:0]
	} else {
		c.view.check(c.state.Parse(c.view.value(it)))
		if !it.Next() || !isChunk(it.Key(), lane, last) {
			c.view.check(cmp.Or(it.Err(), fmt.Errorf("chunk %d is missing: %w", last, codec.ErrDamaged)))
			return false
		}
	}
	count, r := layout.OpenChunk(c.view.value(it))
	m := &c.message
	m.view, m.Lane, m.Durable, m.Count = c.view, lane, sp == durable, uint16(count)
	m.stateless = part != layout.PartState
	marks := c.state.Marks
	for i := range count {
		if !parseRecord(&r, m) || c.state.IsRemoved(i) {
			continue
		}
		m.Index, m.Seq = uint16(i), last+1-uint64(count-i)
		for ; len(marks) > 0 && marks[0].Index <= m.Index; marks = marks[1:] {
			if marks[0].Index == m.Index {
				m.Mark = marks[0].Mark
			}
		}
		if !visit(m) || c.view.err != nil {
			return false
		}
	}
	c.view.check(r.Err())
	it.Next()
	return true
}

func isChunk(key []byte, wantLane uint8, wantLast uint64) bool {
	lane, last, part := layout.ParseChunkKey(key)
	return lane == wantLane && last == wantLast && part == layout.PartData
}

// ScanExpiry shows a queue's expiry index in order, from a key on, until visit
// is false. An entry lasts as long as its chunk.
func (s *Store) ScanExpiry(q *Queue, from ExpiryKey, visit func(ExpiryKey) bool) error {
	v := view{store: s}
	iters := v.eachSpace(q, func(sp space) (lower, upper []byte) {
		return layout.AppendExpiryKey(nil, sp, q.id, from), layout.KindKey(nil, sp, q.id, layout.KindExpiry+1)
	})
	for sp, ok := earliest(iters); ok && visit(layout.ParseExpiryKey(iters[sp].Key())); sp, ok = earliest(iters) {
		iters[sp].Next()
	}
	return v.close()
}

// ScanChunk shows the messages that are left of the chunk that an entry of the
// expiry index names.
func (s *Store) ScanChunk(q *Queue, at ExpiryKey, visit func(*Stored) bool) error {
	v := view{store: s}
	iters := v.eachSpace(q, func(sp space) (lower, upper []byte) {
		return layout.ChunkKey(nil, sp, q.id, at.Lane, at.Last, layout.PartState), layout.ChunkKey(nil, sp, q.id, at.Lane, at.Last+1, layout.PartState)
	})
	if sp, ok := earliest(iters); ok {
		c := chunkCursor{view: &v}
		c.visit(iters[sp], sp, visit)
	}
	return v.close()
}
