package persist

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/cairnmq/cairn/persist/codec"
)

const (
	maxCachedStates = 16 << 10
	maxSparse       = 64 << 10
	minRewriteGain  = 4 << 10
)

type chunkID struct {
	lane *lane
	last uint64
}

type indexedMark struct {
	index uint16
	mark  Mark
}

// chunkState is the small, changing record beside an immutable chunk.
type chunkState struct {
	removed []byte        // a bit for each message
	marks   []indexedMark // by index
	dues    []int64       // the chunk's entries in the expiry index

	chunkID
	space       space
	count, live int
	onDisk      bool
	dirty       bool
	idleTicks   int
}

type sparseChunk struct {
	id    chunkID
	space space
}

// stateCache holds the states of the chunks that are being consumed.
type stateCache struct {
	byID   map[chunkID]*chunkState
	recent *chunkState
	dirty  []*chunkState
	sparse []sparseChunk // to rewrite; past maxSparse, further ones stay as they are
}

func (st *chunkState) isRemoved(i int) bool {
	return i/8 < len(st.removed) && st.removed[i/8]&(1<<(i%8)) != 0
}

func (st *chunkState) findMark(index uint16) (int, bool) {
	return slices.BinarySearchFunc(st.marks, index, func(m indexedMark, i uint16) int { return cmp.Compare(m.index, i) })
}

func (st *chunkState) append(b []byte) []byte {
	b = codec.Uint(codec.Bytes(b, st.removed), uint64(len(st.marks)))
	for _, m := range st.marks {
		b = codec.Uint(codec.Uint(b, uint64(m.index)), uint64(m.mark.Failures))
		b = codec.Bool(codec.Int(b, m.mark.NotBefore), m.mark.Seen)
	}
	b = codec.Uint(b, uint64(len(st.dues)))
	for _, due := range st.dues {
		b = codec.Int(b, due)
	}
	return b
}

func (st *chunkState) parse(value []byte) error {
	r := codec.NewReader(value)
	st.removed = append(st.removed[:0], r.Bytes()...)
	st.marks, st.dues = st.marks[:0], st.dues[:0]
	for range r.Count() {
		index := uint16(r.Uint())
		st.marks = append(st.marks, indexedMark{index, Mark{Failures: uint32(r.Uint()), NotBefore: r.Int(), Seen: r.Bool()}})
	}
	for range r.Count() {
		st.dues = append(st.dues, r.Int())
	}
	return r.Err()
}

// state gives the state of ref's chunk, to be changed in this commit.
func (w *builder) state(l *lane, ref Ref) *chunkState {
	c, id := &w.states, chunkID{l, ref.last()}
	st := c.recent
	if st == nil || st.chunkID != id {
		if st = c.byID[id]; st == nil {
			st = w.loadState(id, ref)
			c.byID[id] = st
		}
		c.recent = st
	}
	if !st.dirty {
		st.dirty, st.idleTicks = true, 0
		c.dirty = append(c.dirty, st)
	}
	return st
}

func (w *builder) loadState(id chunkID, ref Ref) *chunkState {
	st := &chunkState{chunkID: id, space: spaceOf(ref.Durable), count: int(ref.Count), live: int(ref.Count)}
	if l := id.lane; id.last < l.stateBelow {
		w.key = chunkKey(w.key[:0], st.space, l.queue.id, l.number, id.last, partState)
		st.onDisk = w.get(w.key, st.parse)
	}
	for _, b := range st.removed {
		st.live -= bits.OnesCount8(b)
	}
	st.removed = append(st.removed, make([]byte, max(0, (st.count+7)/8-len(st.removed)))...)
	return st
}

func (w *builder) mark(m *marking) {
	if m.queue.dropped {
		return
	}
	st := w.state(m.queue.lane(m.ref.Lane), m.ref)
	if i, found := st.findMark(m.ref.Index); found {
		st.marks[i].mark = m.mark
	} else {
		st.marks = slices.Insert(st.marks, i, indexedMark{m.ref.Index, m.mark})
	}
}

func (w *builder) remove(r *removal) {
	q, ref := r.queue, r.ref
	if q.dropped {
		return
	}
	l := q.lane(ref.Lane)
	st := w.state(l, ref)
	if st.isRemoved(int(ref.Index)) {
		return
	}
	st.removed[ref.Index/8] |= 1 << (ref.Index % 8)
	st.live--
	if len(st.marks) > 0 {
		if i, found := st.findMark(ref.Index); found {
			st.marks = slices.Delete(st.marks, i, i+1)
		}
	}
	l.count[st.space]--
	l.bytes[st.space] -= int64(ref.Size)
	w.touch(q)
	if ref.Pack != 0 {
		q.packRefs[st.space]--
		w.releasePack(packID{st.space, ref.Pack})
	}
	w.cleanup.freed(st.space, q.id, int64(ref.Size)+opWeight)
}

func (w *builder) writeStates() {
	c := &w.states
	for _, st := range c.dirty {
		st.dirty = false
		l := st.lane
		switch {
		case l.queue.dropped && (st.live == 0 || l.queue.packRefs[st.space] == 0):
			// With bodies in packs it needs its state, which tells the sweep what to release.
			w.deleteChunk(st)
		case st.live == 0:
			w.deleteChunk(st)
			w.raiseFloor(st)
		default:
			w.key = chunkKey(w.key[:0], st.space, l.queue.id, l.number, st.last, partState)
			w.value = st.append(w.value[:0])
			w.set(w.key, w.value)
			st.onDisk = true
		}
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	if len(c.byID) > maxCachedStates {
		for _, st := range c.byID {
			c.evict(st)
		}
	}
}

func (w *builder) deleteChunk(st *chunkState) {
	l := st.lane
	w.key = chunkKey(w.key[:0], st.space, l.queue.id, l.number, st.last, partData)
	w.delete(w.key)
	if st.onDisk {
		w.key[len(w.key)-1] = partState
		w.delete(w.key)
	}
	for _, due := range st.dues {
		w.key = expiryKey(w.key[:0], st.space, l.queue.id, ExpiryKey{due, l.number, st.last})
		w.delete(w.key)
	}
	if len(st.dues) > 0 {
		l.queue.timed[st.space]--
	}
	w.states.forget(st)
}

// raiseFloor moves a lane's floor past a deleted chunk, where that needs no
// read. Otherwise the janitor looks for the new floor.
func (w *builder) raiseFloor(st *chunkState) {
	switch l := st.lane; {
	case l.count[durable]+l.count[transient] == 0:
		l.floor = l.next
	case l.floor+uint64(st.count) > st.last:
		l.floor = max(l.floor, st.last+1)
	case !l.floorStale:
		l.floorStale = true
		w.cleanup.staleFloors = append(w.cleanup.staleFloors, l)
	}
}

func (c *stateCache) forget(st *chunkState) {
	delete(c.byID, st.chunkID)
	if c.recent == st {
		c.recent = nil
	}
}

func (c *stateCache) evict(st *chunkState) {
	c.forget(st)
	st.lane.stateBelow = max(st.lane.stateBelow, st.last+1)
	if st.live*4 <= st.count && len(c.sparse) < maxSparse {
		c.sparse = append(c.sparse, sparseChunk{st.chunkID, st.space})
	}
}
