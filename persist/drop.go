package persist

import (
	"bytes"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A dropped queue's keys go in one of three ways.
//
//   - An empty queue has none, so nothing is written.
//   - A large one is deleted by a range. Every read pays for each range deletion until
//     it has been compacted, so only a queue that has taken much work to fill gets one:
//     20,000 short-lived queues would otherwise make each read take milliseconds.
//   - The janitor sweeps the others: it reads their keys a few at a time and deletes
//     each. That includes any queue with bodies in packs, since it must release those.
const (
	largeQueueMessages = 4096 // that it has had, since a sweep walks over those acked too
	largeQueueBytes    = 4 << 20
)

// sweep is the work that is left of deleting a dropped queue's keys in one space.
type sweep struct {
	queue  uint64
	space  space
	ranges []keyRange
}

type keyRange struct{ from, to []byte }

func prefixRange(prefix []byte) keyRange { return keyRange{prefix, engine.PrefixEnd(prefix)} }

func (w *builder) drop(q *Queue) {
	if q.dropped {
		return
	}
	w.sealChunks()
	q.dropped = true
	w.endKeying(q)
	if q.space == durable {
		w.delete(layout.QueueKey(nil, layout.PrefixDefinition, q.id))
		w.delete(layout.QueueKey(nil, layout.PrefixCounts, q.id))
	}
	if q.indexed {
		w.deletePrefix(layout.KindKey(nil, transient, q.id, layout.KindIndex))
	}
	for sp := range q.space + 1 {
		switch count, bytes := q.holds(sp); {
		case count == 0 && !w.hasKeysWhenEmpty(q, sp):
		case q.packRefs[sp] == 0 && q.isLarge():
			// Its ids' entries in the index by time go when their time is over.
			w.deletePrefix(layout.QueueKey(nil, sp.Prefix(), q.id))
			w.cleanup.freed(sp, q.id, bytes+count*opWeight)
		default:
			w.cleanup.sweeps = append(w.cleanup.sweeps, sweep{q.id, sp, q.keyRanges(sp)})
			if sp == durable {
				w.set(layout.QueueKey(nil, layout.PrefixSweep, q.id), nil)
			}
		}
	}
}

// hasKeysWhenEmpty says whether a queue may have keys in a space where it has no
// message. States and expiry entries go with their chunks, and ids and a stream's positions do not.
func (w *builder) hasKeysWhenEmpty(q *Queue, sp space) bool {
	return sp == q.space && (q.isStream || q.mayHaveIDs && w.ids.forgetAt[sp] != Never)
}

func (q *Queue) isLarge() bool {
	var count, bytes int64
	for sp := range q.space + 1 {
		c, b := q.holds(sp)
		count, bytes = count+c, bytes+b
	}
	ever := uint64(q.shelved[Delayed] + q.shelved[Stuck])
	for _, l := range q.lanes {
		if l != nil {
			ever += l.next
		}
	}
	return count > 0 && (ever >= largeQueueMessages || bytes >= largeQueueBytes)
}

// keyRanges covers a queue's keys, and leaves out the deleted chunks below each floor.
func (q *Queue) keyRanges(sp space) (ranges []keyRange) {
	for _, l := range q.lanes {
		if l != nil && l.count[sp] > 0 {
			ranges = append(ranges, keyRange{
				layout.ChunkKey(nil, sp, q.id, l.number, l.floor, layout.PartState), layout.ChunkKey(nil, sp, q.id, l.number, l.next, layout.PartState),
			})
		}
	}
	// Chunks are the first kind.
	return append(ranges, keyRange{layout.KindKey(nil, sp, q.id, layout.KindChunk+1), engine.PrefixEnd(layout.QueueKey(nil, sp.Prefix(), q.id))})
}

// recoverSweeps starts again those that the last run did not finish.
func (w *builder) recoverSweeps() error {
	return w.store.db.ScanPrefix([]byte{layout.PrefixSweep}, func(key, _ []byte) error {
		id := layout.Number(key)
		w.cleanup.sweeps = append(w.cleanup.sweeps, sweep{id, durable, []keyRange{prefixRange(layout.QueueKey(nil, durable.Prefix(), id))}})
		return nil
	})
}

// sweeper does one task's share of the sweeps.
type sweeper struct {
	*builder
	cursor              chunkCursor
	keysLeft, bytesLeft int
}

// sweepSome takes a larger share when many queues wait, so that clients cannot drop
// them faster than they are swept.
func (w *builder) sweepSome() {
	c, v := &w.cleanup, view{store: w.store}
	shares := 1 + len(c.sweeps)/taskKeys
	s := sweeper{w, chunkCursor{view: &v}, shares * taskKeys, shares * taskBytes}
	for len(c.sweeps) > 0 && s.hasRoom() {
		next := &c.sweeps[0]
		if !s.sweepRange(next, &next.ranges[0]) {
			break
		}
		if next.ranges = next.ranges[1:]; len(next.ranges) == 0 {
			if next.space == durable {
				w.delete(layout.QueueKey(nil, layout.PrefixSweep, next.queue))
			}
			*next, c.sweeps = sweep{}, c.sweeps[1:]
		}
	}
	w.check(v.close())
}

func (s *sweeper) hasRoom() bool {
	return s.keysLeft > 0 && s.bytesLeft > 0 && s.cursor.view.err == nil
}

// sweepRange deletes keys from the start of r, and says whether it came to the end.
func (s *sweeper) sweepRange(of *sweep, r *keyRange) (done bool) {
	v := s.cursor.view
	it := v.iterate(r.from, r.to)
	if it == nil {
		return false
	}
	release := func(m *Stored) bool {
		s.bytesLeft -= len(m.Head) + len(m.body) + opWeight
		s.cleanup.freed(of.space, of.queue, int64(m.Size)+opWeight)
		if m.Pack != 0 {
			s.releasePack(layout.PackID{Space: of.space, Serial: m.Pack})
		}
		return true
	}
	s.keysLeft-- // for the seek
	for it.First(); it.Valid(); s.keysLeft-- {
		key := it.Key()
		if !s.hasRoom() {
			r.from = bytes.Clone(key)
			return false
		}
		s.delete(key)
		switch layout.Kind(key) {
		case layout.KindChunk:
			if lane, last, part := layout.ParseChunkKey(key); part == layout.PartState {
				s.delete(layout.ChunkKey(s.key[:0], of.space, of.queue, lane, last, layout.PartData))
			}
			s.cursor.visit(it, of.space, release)
			continue
		case layout.KindShelf:
			r := codec.NewReader(v.value(it))
			if parseRecord(&r, &s.cursor.message) {
				release(&s.cursor.message)
			}
			v.check(r.Err())
		case layout.KindID:
			var until int64
			v.check(layout.ParseInt(&until)(v.value(it)))
			s.delete(layout.IDTimeKey(s.key[:0], of.space, until, of.queue, string(key[layout.KindLen:])))
		}
		it.Next()
	}
	return true
}
