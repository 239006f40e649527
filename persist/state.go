package persist

import (
	"slices"

	"github.com/cairnmq/cairn/persist/internal/layout"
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

// chunkState is a chunk's state as the committer has it in memory.
type chunkState struct {
	layout.ChunkState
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
	st := &chunkState{chunkID: id, space: layout.SpaceOf(ref.Durable), count: int(ref.Count), live: int(ref.Count)}
	if l := id.lane; l.mayHaveState(ref) {
		w.key = layout.ChunkKey(w.key[:0], st.space, l.queue.id, l.number, id.last, layout.PartState)
		st.onDisk = w.get(w.key, st.Parse)
	}
	st.live -= st.CountRemoved()
	st.Grow(st.count)
	return st
}

// mayHaveState says whether the disk may have a state for a chunk that has none in
// memory. If not, its first ack needs no read. That counts most in a backlog whose
// messages came one by one, since each is then a chunk.
func (l *lane) mayHaveState(ref Ref) bool {
	return ref.last() < l.evictedBelow || ref.last() < l.recoveredBelow && !ref.stateless
}

func (w *builder) mark(m *marking) {
	if m.queue.dropped {
		return
	}
	st := w.state(m.queue.lane(m.ref.Lane), m.ref)
	if i, found := st.FindMark(m.ref.Index); found {
		st.Marks[i].Mark = m.mark
	} else {
		st.Marks = slices.Insert(st.Marks, i, layout.IndexedMark{Index: m.ref.Index, Mark: m.mark})
	}
}

func (w *builder) remove(r *removal) {
	q, ref := r.queue, r.ref
	if q.dropped {
		return
	}
	l := q.lane(ref.Lane)
	st := w.state(l, ref)
	if st.IsRemoved(int(ref.Index)) {
		return
	}
	st.Remove(int(ref.Index))
	st.live--
	if len(st.Marks) > 0 {
		if i, found := st.FindMark(ref.Index); found {
			st.Marks = slices.Delete(st.Marks, i, i+1)
		}
	}
	l.count[st.space]--
	l.bytes[st.space] -= int64(ref.Size)
	w.touch(q)
	if ref.Pack != 0 {
		q.packRefs[st.space]--
		w.releasePack(layout.PackID{Space: st.space, Serial: ref.Pack})
	}
	w.cleanup.freed(st.space, q.id, int64(ref.Size)+opWeight)
	if q.keying != nil {
		w.removeValue(q, ref)
	}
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
			w.key = layout.ChunkKey(w.key[:0], st.space, l.queue.id, l.number, st.last, layout.PartState)
			w.value = st.Append(w.value[:0])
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
	w.key = layout.ChunkKey(w.key[:0], st.space, l.queue.id, l.number, st.last, layout.PartData)
	w.delete(w.key)
	if st.onDisk {
		w.key[len(w.key)-1] = layout.PartState
		w.delete(w.key)
	}
	for _, due := range st.Dues {
		w.key = layout.AppendExpiryKey(w.key[:0], st.space, l.queue.id, ExpiryKey{Due: due, Lane: l.number, Last: st.last})
		w.delete(w.key)
	}
	if len(st.Dues) > 0 {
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
	st.lane.evictedBelow = max(st.lane.evictedBelow, st.last+1)
	if st.live*4 <= st.count && len(c.sparse) < maxSparse {
		c.sparse = append(c.sparse, sparseChunk{st.chunkID, st.space})
	}
}
