package persist

import (
	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A queue can gain, change or lose its last-value header while it has messages. New ones
// follow the new header at once, and the backlog is given its keys in steps. A key includes
// its header's name, so the holders of an earlier header do no harm, and go with their messages.

// backlogStep is how many messages one step takes.
const backlogStep = 512

// laneSpan is the messages of a lane with from <= Seq < to.
type laneSpan struct {
	lane     *lane
	from, to uint64
}

// SetLastValueHeader names the header that gives a queue's messages their keys, or none. The
// caller then runs KeyBacklog until that is done. It needs Format2.
func (b *Batch) SetLastValueHeader(q *Queue, header string) {
	b.syncIf(q.space == durable)
	b.edit(len(header), func(w *builder) {
		if q.dropped {
			return
		}
		w.sealChunks()
		q.setKeying(layout.Keying{Header: header})
		w.writeKeying(q)
		w.endKeyingIfUnused(q)
	})
}

func (q *Queue) setKeying(record layout.Keying) {
	if q.keying == nil {
		q.keying = &keying{replaced: map[layout.Place]struct{}{}}
	}
	q.keying.Keying, q.keying.backlog = record, nil
	for _, l := range q.lanes {
		if l != nil && record.Header != "" && !record.Complete {
			q.keying.backlog = append(q.keying.backlog, laneSpan{l, l.floor, l.next})
		}
	}
}

func (w *builder) writeKeying(q *Queue) {
	if q.space == durable {
		w.set(layout.QueueKey(nil, layout.PrefixLastValue, q.id), q.keying.Append(nil))
	}
}

// endKeyingIfUnused spares removals the search for a key, once no message can have one.
func (w *builder) endKeyingIfUnused(q *Queue) {
	if q.keying.Header != "" {
		return
	}
	for _, l := range q.lanes {
		if l != nil && l.count != [spaces]int64{} {
			return
		}
	}
	w.endKeying(q)
}

// endKeying deletes the records of a queue's keying that lie outside its spaces.
func (w *builder) endKeying(q *Queue) {
	if q.keying != nil && q.space == durable {
		w.delete(layout.QueueKey(nil, layout.PrefixLastValue, q.id))
		for place := range q.keying.replaced {
			w.delete(layout.ReplacedKey(nil, q.id, place))
		}
	}
	q.keying = nil
}

// BacklogStep is the outcome of KeyBacklog, to be read once its batch has completed.
type BacklogStep struct {
	Keyed    []KeyedMessage // the messages that it has found with a key
	Replaced []Ref
	Done     bool
}

// KeyedMessage is a stored message that has a last-value key.
type KeyedMessage struct {
	Ref Ref
	LastValue
}

// KeyBacklog gives keys to some of the messages that a queue had when its header was set.
// Of those with one key, the last in its lane stays, and between lanes the last published.
// The batch must hold nothing else.
func (b *Batch) KeyBacklog(q *Queue, step *BacklogStep) {
	b.weight += opWeight
	b.task = func(w *builder) {
		k := q.keying
		if k != nil && len(k.backlog) > 0 && w.keySpan(q, &k.backlog[0], step) {
			k.backlog = k.backlog[1:]
		}
		if step.Done = k == nil || len(k.backlog) == 0; step.Done && k != nil {
			k.Complete = true
			w.writeKeying(q)
		}
	}
}

// keySpan takes the first messages of a span, and says whether they were all.
func (w *builder) keySpan(q *Queue, span *laneSpan, step *BacklogStep) (done bool) {
	count, size := 0, 0
	done = true
	w.check(w.store.Scan(q, span.lane.number, max(span.from, span.lane.floor), span.to, func(m *Stored) bool {
		if count++; count > backlogStep || size > 4*taskBytes {
			span.from, done = m.Seq, false
			return false
		}
		size += len(m.Head) + len(m.body)
		if _, replaced := q.keying.replaced[m.place()]; !replaced {
			w.keyStored(q, m, step)
		}
		return true
	}))
	return done
}

func (w *builder) keyStored(q *Queue, m *Stored, step *BacklogStep) {
	value := w.store.lastValue(m.Head, q.keying.Header)
	if value.Key != "" {
		step.Keyed = append(step.Keyed, KeyedMessage{m.Ref, value})
	}
	held := w.heldKey(q, m.Ref)
	if held == value.Key {
		return
	}
	if w.giveUpKey(q, m.Ref, held); value.Key != "" {
		step.Replaced = w.contend(step.Replaced, q, value.Key, holderOf(m.Ref, value.Published), func(old *holder) bool {
			if old.Lane == m.Lane {
				return m.Seq < old.ref().Seq
			}
			return value.Published.Before(old.Published)
		})
	}
}

// RecoveredKeying is what Open has found of a queue's last values.
type RecoveredKeying struct {
	layout.Keying
	Replaced []Ref // these messages are still to be removed
}

// recoverKeyings gives the records to delete: those of queues whose definition never came.
func (w *builder) recoverKeyings(queues []Recovered) (orphans [][]byte, err error) {
	byID := make(map[uint64]*Recovered, len(queues))
	for i := range queues {
		byID[queues[i].Queue.id] = &queues[i]
	}
	err = w.store.db.ScanPrefix([]byte{layout.PrefixLastValue}, func(key, value []byte) error {
		r := byID[layout.Number(key)]
		if r == nil {
			orphans = append(orphans, append([]byte{layout.PrefixLastValue}, key...))
			return nil
		}
		if len(key) == layout.OwnerLen-1 {
			err := r.Keying.Parse(value)
			r.Queue.setKeying(r.Keying.Keying)
			return err
		}
		h := holder{space: durable}
		if err := h.Parse(value); err != nil || r.Queue.keying == nil {
			return codec.ErrDamaged
		}
		r.Queue.keying.replaced[h.Place], r.Keying.Replaced = struct{}{}, append(r.Keying.Replaced, h.ref())
		return nil
	})
	return orphans, err
}
