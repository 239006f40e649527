package persist

import (
	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// nominalShelvedBytes stands for a shelved message's size when the janitor
// weighs garbage.
const nominalShelvedBytes = 1 << 10

func (w *builder) shelve(p *Put) {
	p.Ref.Seq = w.nextSerial()
	p.Queue.shelved[p.Shelf]++
	w.key = layout.AppendShelfKey(w.key[:0], p.Queue.space, p.Queue.id, p.Shelf, ShelfKey{Due: p.Due, Serial: p.Ref.Seq})
	w.value = p.appendRecord(w.value[:0])
	w.set(w.key, w.value)
}

func (w *builder) unshelve(u *unshelving) {
	q := u.queue
	if q.dropped {
		return
	}
	w.key = layout.AppendShelfKey(w.key[:0], q.space, q.id, u.shelf, u.key)
	w.delete(w.key)
	q.shelved[u.shelf]--
	w.touch(q)
	if u.pack != 0 {
		q.packRefs[q.space]--
		w.releasePack(layout.PackID{Space: q.space, Serial: u.pack})
	}
	w.cleanup.freed(q.space, q.id, nominalShelvedBytes)
}

// ScanShelf shows the messages of a shelf in order, from a key on, until visit
// is false.
func (s *Store) ScanShelf(q *Queue, shelf Shelf, from ShelfKey, visit func(ShelfKey, *Stored) bool) error {
	v := view{store: s}
	it := v.iterate(layout.AppendShelfKey(nil, q.space, q.id, shelf, from), layout.AppendShelfKey(nil, q.space, q.id, shelf+1, ShelfKey{}))
	m := Stored{view: &v, Ref: Ref{Durable: q.space == durable}}
	for ok := it != nil && it.First(); ok && v.err == nil; ok = it.Next() {
		r := codec.NewReader(v.value(it))
		if !parseRecord(&r, &m) {
			v.check(codec.ErrDamaged)
		} else if _, key := layout.ParseShelfKey(it.Key()); !visit(key, &m) {
			break
		}
	}
	return v.close()
}
