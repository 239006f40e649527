package persist

import (
	"cmp"
	"math"
	"slices"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A queue may have numbered indexes, each from hashes of its user's choosing to the
// sequences of messages. They are in the transient space, so no start finds one.
// One record holds the sequences that one batch has posted for one hash, as
// differences, and is filed under the last of them.

// Posting says that a message has a hash.
type Posting struct {
	Lane      uint8
	Hash, Seq uint64
}

func postingKey(b []byte, q *Queue, index uint32, p Posting) []byte {
	return layout.PostingKey(b, q.id, index, p.Lane, p.Hash, p.Seq)
}

// Post adds to an index, and keeps postings. In each lane, their sequences must be
// above those posted before.
func (b *Batch) Post(q *Queue, index uint32, postings []Posting) {
	slices.SortFunc(postings, func(a, b Posting) int {
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Hash, b.Hash), cmp.Compare(a.Seq, b.Seq))
	})
	b.edit(len(postings)*opWeight, func(w *builder) {
		if q.dropped {
			return
		}
		q.indexed, w.header.HasTransient = true, true
		for rest := postings; len(rest) > 0; {
			n, last := 0, Posting{Lane: rest[0].Lane, Hash: rest[0].Hash}
			for w.value = w.value[:0]; n < len(rest) && rest[n].Lane == last.Lane && rest[n].Hash == last.Hash; n++ {
				w.value, last = codec.Uint(w.value, rest[n].Seq-last.Seq), rest[n]
			}
			w.key, rest = postingKey(w.key[:0], q, index, last), rest[n:]
			w.set(w.key, w.value)
		}
	})
}

// DropIndex deletes an index of about so many postings. It takes a range deletion,
// so an index should be posted to only once it is large.
func (b *Batch) DropIndex(q *Queue, index uint32, postings int64) {
	b.edit(0, func(w *builder) {
		w.deletePrefix(layout.IndexPrefix(nil, q.id, index))
		w.cleanup.freed(transient, q.id, postings*opWeight/2)
	})
}

// Lookup shows the sequences that have from's hash in its lane, in order from
// from.Seq on, until visit is false. Their messages may have been removed.
func (s *Store) Lookup(q *Queue, index uint32, from Posting, visit func(seq uint64) bool) error {
	v := view{store: s}
	it := v.iterate(postingKey(nil, q, index, from), postingKey(nil, q, index, Posting{from.Lane, from.Hash, math.MaxUint64}))
	for more := it != nil && it.First(); more; more = more && it.Next() {
		r, seq := codec.NewReader(v.value(it)), uint64(0)
		for more && len(r.Rest()) > 0 {
			if seq += r.Uint(); r.Err() == nil && seq >= from.Seq {
				more = visit(seq)
			}
		}
		v.check(r.Err())
	}
	return v.close()
}
