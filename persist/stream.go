package persist

import "github.com/cairnmq/cairn/persist/internal/layout"

// A stream is stored as a queue with one lane, whose sequences are its offsets. Only
// Trim removes its messages. It needs Format2.

const (
	// minSummarized is the size from which a stream's chunk has a summary. A smaller one
	// is as cheap to read itself, and so is one whose bodies are in packs.
	minSummarized = 4 << 10
	// One Trim deletes at most this many chunks unread, and reads about this many bytes.
	trimChunks = 4096
	trimBytes  = 4 << 20
)

// MakeStream is for a durable queue that no batch has named in this run.
func (q *Queue) MakeStream() { q.isStream = true }

// keepTimeOrder lets no message of a stream be older than the one before it, although
// each client reads the clock for itself. SeekTime relies on that.
func (q *Queue) keepTimeOrder(p *Put) {
	if q.isStream {
		q.lastAt = max(q.lastAt, p.At)
		p.At = q.lastAt
	}
}

// RecoverTimeOrder has keepTimeOrder go on from the message before next, since the clock may
// now be another node's. No batch may have named the stream in this run.
func (s *Store) RecoverTimeOrder(q *Queue, next uint64) error {
	return s.Scan(q, 0, max(next, 1)-1, next, func(m *Stored) bool {
		q.lastAt = m.At
		return false
	})
}

// summarize follows the writing of a chunk of that size.
func (w *builder) summarize(q *Queue, puts []*Put, size int) {
	if !q.isStream || size < minSummarized {
		return
	}
	last := puts[len(puts)-1]
	summary := layout.Summary{Count: int64(len(puts)), LastAt: last.At}
	for _, p := range puts {
		if summary.Bytes += int64(p.Ref.Size); p.Ref.Pack != 0 {
			return
		}
	}
	w.key, w.part = layout.SummaryKey(w.key[:0], q.id, last.Ref.Seq), summary.Append(w.part[:0])
	w.set(w.key, w.part)
}

// SeekTime gives the first offset with from <= offset < to whose message entered the
// stream at or after a time, or else to.
func (s *Store) SeekTime(q *Queue, from, to uint64, at int64) (uint64, error) {
	for from < to {
		middle, early := from+(to-from)/2, false
		err := s.Scan(q, 0, middle, to, func(m *Stored) bool {
			if early = m.At < at; early {
				from = m.Seq + 1
			}
			return false
		})
		if err != nil {
			return 0, err
		}
		if !early {
			to = middle
		}
	}
	return from, nil
}

// Cut says which of a stream's oldest messages are to go.
type Cut struct {
	From, To uint64 // the stream's offsets
	// Those that entered it before ExpiredBefore go.
	ExpiredBefore int64
	// So do others, until their bodies add up to Excess bytes. That spares the newest
	// message, and those that entered from SparedFrom up to SparedTo.
	Excess, SparedFrom, SparedTo int64
}

// Trimmed is what one Trim removes.
type Trimmed struct {
	Expired, Overflowed, Bytes int64
	// First is the offset of the first message that stays, or Cut.To, and FirstAt is when
	// that one entered the stream. If More is set, neither is known yet: no message is
	// below First, and another Trim is to go on from there.
	First   uint64
	FirstAt int64
	More    bool
}

// trimmer is one Trim.
type trimmer struct {
	Cut
	Trimmed
	batch *Batch
	queue *Queue
}

// Trim adds a bounded part of a cut to a batch, which asks for no sync. That batch must
// complete before the stream's next Trim.
func (s *Store) Trim(b *Batch, q *Queue, cut Cut) (Trimmed, error) {
	t := trimmer{Cut: cut, Trimmed: Trimmed{First: cut.From}, batch: b, queue: q}
	v := view{store: s}
	cursor, read := chunkCursor{view: &v}, 0
	chunks := v.chunks(q, 0, cut.From, cut.To)[durable]
	summaries := v.iterate(layout.SummaryKey(nil, q.id, cut.From), layout.KindKey(nil, durable, q.id, layout.KindSummary+1))
	for n := 0; chunks != nil && chunks.Valid() && v.err == nil; n++ {
		if t.More = n == trimChunks || read >= trimBytes; t.More {
			return t.Trimmed, v.close()
		}
		_, last, part := layout.ParseChunkKey(chunks.Key())
		key := layout.SummaryKey(nil, q.id, last)
		summarized := summaries.SeekGE(key) && string(summaries.Key()) == string(key)
		// A chunk that has a state has lost messages since its summary was written.
		if summary := new(layout.Summary); summarized && part == layout.PartData && summary.Parse(v.value(summaries)) == nil && t.takeWhole(last, summary) {
			chunks.Next()
			continue
		}
		before := t.First
		goesOn := cursor.visit(chunks, durable, func(m *Stored) bool {
			read += len(m.Head) + len(m.body) + opWeight
			return t.take(m)
		})
		if summarized && t.First != before {
			b.edit(0, func(w *builder) { w.delete(key) })
		}
		if !goesOn {
			return t.Trimmed, v.close()
		}
	}
	t.First = cut.To
	return t.Trimmed, v.close()
}

// take is false for the first message that stays.
func (t *trimmer) take(m *Stored) bool {
	switch t.First, t.FirstAt = min(m.Seq, t.To), m.At; {
	case m.Seq >= t.To:
		return false
	case m.At < t.ExpiredBefore:
		t.Expired++
	case t.Bytes < t.Excess && (m.At < t.SparedFrom || m.At > t.SparedTo) && m.Seq+1 < t.To:
		t.Overflowed++
	default:
		return false
	}
	t.First, t.Bytes = m.Seq+1, t.Bytes+int64(m.Size)
	t.batch.RemoveLazily(t.queue, m.Ref)
	return true
}

// takeWhole takes a chunk unread, if all of it goes.
func (t *trimmer) takeWhole(last uint64, s *layout.Summary) bool {
	switch {
	case last+1 >= t.To:
		return false
	case s.LastAt < t.ExpiredBefore:
		t.Expired += s.Count
	case t.Bytes+s.Bytes <= t.Excess && s.LastAt < t.SparedFrom:
		t.Overflowed += s.Count
	default:
		return false
	}
	t.First, t.Bytes = last+1, t.Bytes+s.Bytes
	q := t.queue
	t.batch.edit(0, func(w *builder) { w.deleteSummarized(q, last, s) })
	return true
}

func (w *builder) deleteSummarized(q *Queue, last uint64, s *layout.Summary) {
	if q.dropped {
		return
	}
	w.delete(layout.ChunkKey(w.key[:0], durable, q.id, 0, last, layout.PartData))
	w.delete(layout.SummaryKey(w.key[:0], q.id, last))
	l := q.lane(0)
	l.count[durable], l.bytes[durable], l.floor = l.count[durable]-s.Count, l.bytes[durable]-s.Bytes, max(l.floor, last+1)
	w.touch(q)
	w.cleanup.freed(durable, q.id, s.Bytes+s.Count*opWeight)
}
