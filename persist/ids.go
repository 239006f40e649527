package persist

import (
	"bytes"
	"math"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Remembered ids live only on disk. The committer checks and records an id in
// the same commit as its message, so that two senders cannot both be first,
// and a duplicate completes only after the original.

// Never is a time that does not come.
const Never = math.MaxInt64

type idState struct {
	added map[string]int64 // by this commit: key to until
	// forgetAt is no later than the first time at which an id is to be
	// forgotten.
	forgetAt [spaces]int64
}

// remember records an id, and is false if it is known already.
func (w *builder) remember(sp space, owner uint64, id string, now, until int64) bool {
	key := layout.IDKey(nil, sp, owner, id)
	old, known := w.ids.added[string(key)]
	if !known {
		known = w.get(key, layout.ParseInt(&old))
	}
	if known && old > now {
		return false
	}
	if known && old != 0 {
		w.delete(layout.IDTimeKey(w.key[:0], sp, old, owner, id))
	}
	w.ids.added[string(key)] = until
	w.set(key, layout.AppendInt(w.value[:0], until))
	if until != Never {
		w.key = layout.IDTimeKey(w.key[:0], sp, until, owner, id)
		w.set(w.key, nil)
	}
	w.ids.forgetAt[sp] = min(w.ids.forgetAt[sp], until)
	w.header.HasTransient = w.header.HasTransient || sp == transient
	return true
}

// rememberPut records a queue's id. Each has a time, however far off, so a store whose
// index by time is empty has none.
func (w *builder) rememberPut(p *Put) bool {
	q := p.Queue
	q.mayHaveIDs = true
	return w.remember(q.space, q.id, p.ID, p.At, min(p.IDUntil, Never-1))
}

// Remembers says whether a Put with this ID would be a duplicate now.
func (s *Store) Remembers(q *Queue, id string, now int64) (bool, error) {
	var until int64
	_, err := s.db.Get(layout.IDKey(nil, q.space, q.id, id), layout.ParseInt(&until))
	return until > now, s.failure.FailOn(err)
}

// noQueue owns the ids that belong to the store as a whole.
const noQueue = 0

// IdempotencyKey lets one message that goes to several queues be stored only once, as
// when a bridge sends it again. Its Puts are duplicates if the store knows ID, and
// the store then knows ID until a batch forgets it.
type IdempotencyKey struct {
	ID             string
	checked, first bool
}

func (w *builder) isFirstUse(k *IdempotencyKey) bool {
	if !k.checked {
		k.checked, k.first = true, w.remember(durable, noQueue, k.ID, 0, Never)
	}
	return k.first
}

// Forget makes the store forget the IDs of idempotency keys. It asks for no sync.
func (b *Batch) Forget(ids []string) {
	b.edit(len(ids)*opWeight, func(w *builder) {
		for _, id := range ids {
			key := layout.IDKey(nil, durable, noQueue, id)
			w.ids.added[string(key)] = 0
			w.delete(key)
			w.cleanup.freed(durable, noQueue, int64(len(key)))
		}
	})
}

// ExpireKeys makes the store forget, at a time, the IDs of idempotency keys that it knows now
// and that start with prefix, unless they have a time already.
func (s *Store) ExpireKeys(prefix string, until int64) error {
	batch := &Batch{}
	err := s.db.ScanPrefix(layout.IDKey(nil, durable, noQueue, prefix), func(rest, value []byte) error {
		var old int64
		if err := layout.ParseInt(&old)(value); err != nil || old != Never {
			return err
		}
		id := prefix + string(rest)
		if batch.edit(len(id), func(w *builder) { w.expireKey(id, until) }); len(batch.edits) < taskKeys {
			return nil
		}
		full := batch
		batch = &Batch{}
		return s.Commit(full)
	})
	if s.failure.FailOn(err) != nil || len(batch.edits) == 0 {
		return err
	}
	return s.Commit(batch)
}

func (w *builder) expireKey(id string, until int64) {
	key := layout.IDKey(nil, durable, noQueue, id)
	old, known := w.ids.added[string(key)]
	if !known {
		w.get(key, layout.ParseInt(&old))
	}
	if old == Never { // or else it has been forgotten meanwhile
		w.ids.added[string(key)] = 0
		w.remember(durable, noQueue, id, 0, until)
	}
}

// Remember makes the store know an id, which belongs to no queue, until a time.
func (b *Batch) Remember(id string, now, until int64) {
	b.Sync = true
	b.edit(len(id), func(w *builder) { w.remember(durable, noQueue, id, now, until) })
}

// Keep stores a value under an id, which belongs to no queue, until a time. It replaces
// an earlier one, and asks for no sync. It needs Format2.
func (b *Batch) Keep(id string, value []byte, until int64) {
	b.edit(len(id)+len(value), func(w *builder) {
		key := layout.IDKey(nil, durable, noQueue, id)
		old, known := w.ids.added[string(key)]
		if !known {
			known = w.get(key, layout.ParseInt(&old))
		}
		if known && old != until {
			w.delete(layout.IDTimeKey(w.key[:0], durable, old, noQueue, id))
		}
		if old != until {
			w.set(layout.IDTimeKey(w.key[:0], durable, until, noQueue, id), nil)
		}
		w.set(key, append(layout.AppendInt(w.value[:0], until), value...))
		w.ids.added[string(key)], w.ids.forgetAt[durable] = until, min(w.ids.forgetAt[durable], until)
	})
}

// Kept gives what Keep has stored, or nil once that has been forgotten.
func (s *Store) Kept(id string) (value []byte, err error) {
	_, err = s.db.Get(layout.IDKey(nil, durable, noQueue, id), func(record []byte) error {
		r := codec.NewReader(record)
		r.Int()
		value = bytes.Clone(r.Rest())
		return r.Err()
	})
	return value, s.failure.FailOn(err)
}

// Knows says whether the store knows an id that belongs to no queue.
func (s *Store) Knows(id string, now int64) (bool, error) {
	return s.Remembers(&Queue{id: noQueue, space: durable}, id, now)
}

// forgetIDs deletes some of the ids whose time is over.
func (w *builder) forgetIDs(sp space, now int64) {
	from := w.ids.forgetAt[sp]
	if from > now {
		return
	}
	w.ids.forgetAt[sp] = Never
	v := view{store: w.store}
	it := v.iterate(layout.IDTimeKey(nil, sp, from, 0, ""), engine.PrefixEnd(layout.KindKey(nil, sp, layout.SharedOwner, layout.KindIDTime)))
	for n, ok := 0, it != nil && it.First(); ok; n, ok = n+1, it.Next() {
		key := it.Key()
		until, owner, id := layout.ParseIDTimeKey(key)
		if until > now || n == taskKeys {
			w.ids.forgetAt[sp] = until
			break
		}
		w.delete(key)
		w.delete(layout.IDKey(w.key[:0], sp, owner, id))
		w.cleanup.freed(sp, owner, int64(2*len(key)))
		w.cleanup.garbage.shared[sp] = true
	}
	w.check(v.close())
}
