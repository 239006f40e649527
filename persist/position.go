package persist

import (
	"fmt"

	"github.com/cairnmq/cairn/persist/internal/layout"
	"github.com/cairnmq/cairn/persist/offsets"
)

// Progress is how far a named reader has come in its stream.
type Progress = layout.Progress

// Position is the store's side of a stream's named reader.
//
// A batch only says what it adds to the reader's progress, and the committer sums that
// up. If each batch brought the whole, one could store an ack ahead of the transaction
// that the ack belongs to.
type Position struct {
	queue *Queue
	name  string

	// The rest belongs to the committer.
	progress Progress
	deleted  bool
}

// NewPosition makes one that lasts once a batch has advanced it. It keeps the progress.
func NewPosition(q *Queue, name string, progress Progress) *Position {
	return &Position{queue: q, name: name, progress: progress}
}

// Positions shows a stream's named readers.
func (s *Store) Positions(q *Queue, visit func(name string, progress Progress)) error {
	return s.db.ScanPrefix(layout.ReaderKey(nil, q.id, ""), func(name, value []byte) error {
		var progress Progress
		if err := progress.Parse(value); err != nil {
			return fmt.Errorf("the position of reader %q: %w", name, err)
		}
		visit(string(name), progress)
		return nil
	})
}

// Advance adds to a reader's progress. It asks for no sync.
func (b *Batch) Advance(p *Position, done offsets.Span, seenBelow uint64) {
	more := b.advances[p]
	if more == nil {
		if more = new(Progress); b.advances == nil {
			b.advances = map[*Position]*Progress{}
		}
		b.advances[p] = more
		b.edit(len(p.name), func(w *builder) { w.advance(p, more) })
	}
	more.Done.Add(done)
	more.SeenBelow = max(more.SeenBelow, seenBelow)
}

func (w *builder) advance(p *Position, more *Progress) {
	if p.deleted || p.queue.dropped {
		return
	}
	for _, span := range more.Done {
		p.progress.Done.Add(span)
	}
	p.progress.SeenBelow = max(p.progress.SeenBelow, more.SeenBelow)
	w.key, w.value = layout.ReaderKey(w.key[:0], p.queue.id, p.name), p.progress.Append(w.value[:0])
	w.set(w.key, w.value)
}

// DeletePosition forgets a reader. Later advances do nothing.
func (b *Batch) DeletePosition(p *Position) {
	b.Sync = true
	b.edit(len(p.name), func(w *builder) {
		p.deleted = true
		w.delete(layout.ReaderKey(w.key[:0], p.queue.id, p.name))
	})
}
