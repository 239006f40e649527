package persist

import (
	"crypto/sha256"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// In a last-value queue the latest message of each key is its holder. Holders are only on
// disk: one record leads from the key to the message, and one back, for its removal.
//
// The commit that stores a new holder records the old one as replaced, and tells the
// queue. It does not remove it, because only the queue knows whether a consumer has it. Open
// gives back the replaced messages that are still there, so no crash undoes a replacement.
//
// A message that survives a restart is never replaced by one that does not. A new one
// is therefore stored as durable if the holder is. Among messages that were stored before
// they had keys, each space keeps a holder instead.

// maxPlainKey is the length up to which a key is stored as it is.
const maxPlainKey = sha256.Size - 1

// LastValueKey gives the key of the messages that have a value in a header.
func LastValueKey(header string, value []byte) string {
	var room [2 * maxPlainKey]byte
	key := append(codec.Bytes(room[:0], header), value...)
	if len(key) > maxPlainKey {
		sum := sha256.Sum256(key)
		return string(sum[:])
	}
	return string(key)
}

// Published orders messages by when the broker accepted them.
type Published = layout.Published

// LastValue is what a last-value queue needs to know of a message.
type LastValue struct {
	Key       string // or "" if it has none
	Published Published
	// Moved says that it comes from another queue, and so may be older than the holder.
	Moved bool
}

// Yields says whether the message is replaced by a holder that it meets, and not the reverse.
func (v *LastValue) Yields(holder Published) bool { return v.Moved && v.Published.Before(holder) }

// keying is the committer's state for a queue that has holders.
type keying struct {
	layout.Keying
	backlog  []laneSpan                // what is still to be given keys
	replaced map[layout.Place]struct{} // and not yet removed
}

// holder is a layout.Holder, and the space that it is in.
type holder struct {
	layout.Holder
	space space
}

func (r Ref) place() layout.Place { return layout.Place{Lane: r.Lane, Last: r.last(), Index: r.Index} }

func holderOf(r Ref, published Published) holder {
	return holder{layout.Holder{Place: r.place(), Count: r.Count, Size: r.Size, Pack: r.Pack, Published: published}, layout.SpaceOf(r.Durable)}
}

func (h *holder) ref() Ref {
	return Ref{h.Last + 1 - uint64(h.Count-h.Index), h.Pack, h.Size, h.Index, h.Count, h.Lane, h.space == durable, false}
}

// holderCache is the holders that the commit being built has read or changed.
type holderCache struct {
	byKey map[holderID]holder // one with a Count of 0 is none
	puts  []keyedPut          // they become holders once they have their places
	// durablePuts has the keys of those puts that are durable.
	durablePuts map[holderID]struct{}
}

type holderID struct {
	queue *Queue
	key   string
	space space
}

type keyedPut struct {
	*Put
	value LastValue
}

func (w *builder) holder(id holderID) (h holder, found bool) {
	if id.space == transient && !id.queue.hasTransient.Load() {
		return h, false
	}
	h, cached := w.holders.byKey[id]
	if !cached {
		h.space, w.key = id.space, layout.HolderKey(w.key[:0], id.space, id.queue.id, id.key)
		w.get(w.key, h.Parse)
		w.holders.byKey[id] = h
	}
	return h, h.Count > 0
}

func (w *builder) deleteHolder(id holderID) {
	w.key, w.holders.byKey[id] = layout.HolderKey(w.key[:0], id.space, id.queue.id, id.key), holder{}
	w.delete(w.key)
}

// keyPut notes the key of a Put to a lane. It says whether the Put has become durable.
func (w *builder) keyPut(p *Put) (promoted bool) {
	q := p.Queue
	if q.keying == nil || q.keying.Header == "" || p.Shelf != NoShelf {
		return false
	}
	value := w.store.lastValue(p.head, q.keying.Header)
	if value.Key == "" {
		return false
	}
	c, id := &w.holders, holderID{q, value.Key, durable}
	if q.space == durable && !p.Durable {
		if _, promoted = c.durablePuts[id]; !promoted {
			_, promoted = w.holder(id)
		}
	}
	if promoted {
		p.Durable, p.staged = true, nil // it was staged in the other space
	}
	if c.puts = append(c.puts, keyedPut{p, value}); p.Durable {
		c.durablePuts[id] = struct{}{}
	}
	return promoted
}

// writeHolders comes after sealChunks.
func (w *builder) writeHolders() {
	c := &w.holders
	for _, p := range c.puts {
		if q := p.Queue; !q.dropped && q.keying != nil {
			p.Replaced = w.contend(nil, q, p.value.Key, holderOf(p.Ref, p.value.Published), func(old *holder) bool {
				return p.value.Yields(old.Published)
			})
		}
	}
	if len(c.byKey)+len(c.puts) > 0 {
		*c = newHolderCache()
	}
}

func newHolderCache() holderCache {
	return holderCache{byKey: map[holderID]holder{}, durablePuts: map[holderID]struct{}{}}
}

// contend makes a message the holder of a key, unless it yields to the one that there is.
// It appends the messages that are replaced.
func (w *builder) contend(replaced []Ref, q *Queue, key string, next holder, yields func(old *holder) bool) []Ref {
	var beaten [spaces]bool
	for sp := range q.space + 1 {
		old, found := w.holder(holderID{q, key, sp})
		if beaten[sp] = found && !yields(&old); found && !beaten[sp] && sp >= next.space {
			return append(replaced, w.noteReplaced(q, &next))
		}
	}
	for sp := range next.space + 1 {
		if id := (holderID{q, key, sp}); beaten[sp] {
			old, _ := w.holder(id)
			replaced, w.key = append(replaced, w.noteReplaced(q, &old)), layout.HeldKey(w.key[:0], sp, q.id, old.Place)
			if w.delete(w.key); sp != next.space {
				w.deleteHolder(id)
			}
		}
	}
	w.holders.byKey[holderID{q, key, next.space}] = next
	w.key, w.value = layout.HolderKey(w.key[:0], next.space, q.id, key), next.Append(w.value[:0])
	w.set(w.key, w.value)
	w.key, w.value = layout.HeldKey(w.key[:0], next.space, q.id, next.Place), append(w.value[:0], key...)
	w.set(w.key, w.value)
	return replaced
}

func (w *builder) noteReplaced(q *Queue, h *holder) Ref {
	if q.keying.replaced[h.Place] = struct{}{}; h.space == durable {
		w.key, w.value = layout.ReplacedKey(w.key[:0], q.id, h.Place), h.Append(w.value[:0])
		w.set(w.key, w.value)
	}
	return h.ref()
}

// heldKey gives the key that a message holds, or "".
func (w *builder) heldKey(q *Queue, ref Ref) (key string) {
	w.key = layout.HeldKey(w.key[:0], layout.SpaceOf(ref.Durable), q.id, ref.place())
	w.get(w.key, func(value []byte) error {
		key = string(value)
		return nil
	})
	return key
}

// giveUpKey deletes the records of a key that a message holds.
func (w *builder) giveUpKey(q *Queue, ref Ref, key string) {
	if sp := layout.SpaceOf(ref.Durable); key != "" {
		w.key = layout.HeldKey(w.key[:0], sp, q.id, ref.place())
		w.delete(w.key)
		w.deleteHolder(holderID{q, key, sp})
	}
}

// removeValue follows the removal of a message from a queue that has a keying.
func (w *builder) removeValue(q *Queue, ref Ref) {
	if _, replaced := q.keying.replaced[ref.place()]; !replaced {
		w.giveUpKey(q, ref, w.heldKey(q, ref))
	} else if delete(q.keying.replaced, ref.place()); ref.Durable {
		w.key = layout.ReplacedKey(w.key[:0], q.id, ref.place())
		w.delete(w.key)
	}
	w.endKeyingIfUnused(q)
}

// Holder finds the latest message that has a last-value key.
func (s *Store) Holder(q *Queue, key string) (ref Ref, found bool, err error) {
	for sp := transient; sp <= q.space && !found && err == nil; sp++ {
		if h := (holder{space: sp}); sp == durable || q.hasTransient.Load() {
			found, err = s.db.Get(layout.HolderKey(nil, sp, q.id, key), h.Parse)
			ref = h.ref()
		}
	}
	return ref, found && err == nil, s.failure.FailOn(err)
}
