package stream

import (
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/offsets"
)

// Read is one page to get from the store. Only one runs at a time, and never beside a cut.
type Read struct {
	reader *Reader
	page   page
	limit  int64 // bytes
}

// wantPage has the page at an offset read for r, unless one is on its way.
func (s *Stream) wantPage(r *Reader, offset uint64) {
	if r.wants = offset; !r.reading {
		r.reading, s.reads = true, append(s.reads, r)
	}
}

// NextRead gives nil if no reader needs one.
func (s *Stream) NextRead() *Read {
	for len(s.reads) > 0 {
		r := s.reads[0]
		s.reads[0], s.reads = nil, s.reads[1:]
		// Another reader may have had the page read meanwhile.
		if span := s.cache.missing(offsets.Span{From: max(r.wants, s.first), To: s.end}); span.From < span.To && r.Active() {
			return &Read{reader: r, page: page{Span: span}, limit: s.cache.pageBytes(len(s.readers))}
		}
		r.endRead()
	}
	return nil
}

func (r *Reader) endRead() {
	r.reading = false
	r.spec.Wake()
}

// Run reads the store. Unlike the stream's methods, it may run at any time.
func (r *Read) Run(store queue.Store) error {
	p := &r.page
	return store.Scan(0, p.From, p.To, func(m *persist.Stored) bool {
		if store.Head(m) == nil {
			return false
		}
		it := item{m.Seq, WithOffset(store.Load(m), m.Seq), true}
		if p.items, p.bytes = append(p.items, it), p.bytes+it.cost(); p.bytes >= r.limit {
			p.To = m.Seq + 1
		}
		return p.bytes < r.limit
	})
}

// Finish takes a Read that has run without an error.
func (s *Stream) Finish(r *Read) {
	p := r.page
	p.bytes += itemCost // for the page itself, which may be empty
	s.cache.add(&p)
	r.reader.endRead()
}
