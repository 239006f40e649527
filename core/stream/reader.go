package stream

import (
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/offsets"
)

// ReaderSpec describes a consumer to its stream.
type ReaderSpec struct {
	// Name is that of its stored position, or "" for a position that ends with it.
	Name string
	// Start is its first offset, unless a position of that name exists.
	Start    uint64
	Selector *selector.Selector // nil matches all
	Browse   bool               // it ends with the messages that are there now
	// Redelivers makes a failed delivery come again. With a Name it always does.
	Redelivers bool
	// Wake says that Next is to be asked again.
	Wake func()
}

// Reader is a stream's side of a consumer. It implements queue.Source.
type Reader struct {
	spec     ReaderSpec
	stream   *Stream
	position *Position
	key      selector.Key
	end      uint64       // of a browser
	next     *queue.Entry // the one that Next gives

	reading bool   // it is in Stream.reads, or its Read runs
	wants   uint64 // the offset of that page
	follower
}

// AddReader adds a reader. If its position is a new named one, batch gets that.
func (s *Stream) AddReader(spec ReaderSpec, batch *persist.Batch) *Reader {
	p := s.positions[spec.Name]
	if p == nil {
		var progress persist.Progress
		progress.Done.Add(offsets.Span{To: spec.Start})
		p = s.addPosition(spec.Name, progress)
		p.redelivers = p.redelivers || spec.Redelivers
	}
	if p.stored != nil { // each reader stores it, since it may not wait for the first one's batch
		batch.Advance(p.stored, offsets.Span{}, 0)
		batch.Sync = true
	}
	r := &Reader{spec: spec, stream: s, position: p, end: s.end}
	if p.readers = append(p.readers, r); r.Active() {
		s.activate(r)
	}
	return r
}

func (s *Stream) activate(r *Reader) {
	s.readers[r] = struct{}{}
	if sel := r.spec.Selector; sel != nil {
		r.key = sel.Key(message.IsFixed)
		s.tail.selective.Add(sel, r.key, r)
	}
}

// RemoveReader lets the next reader of its name take over. Its deliveries are still to
// be settled.
func (s *Stream) RemoveReader(r *Reader) {
	p, wasActive := r.position, r.Active()
	if p.readers = slices.DeleteFunc(p.readers, func(other *Reader) bool { return other == r }); !wasActive {
		return
	}
	s.rouse(r)
	s.setFollows(r, false)
	if delete(s.readers, r); r.spec.Selector != nil {
		s.tail.selective.Remove(r.key, r)
	}
	if len(p.readers) > 0 {
		s.activate(p.readers[0])
		p.wake()
	}
}

// Position gives the reader's.
func (r *Reader) Position() *Position { return r.position }

// Active implements queue.Source.
func (r *Reader) Active() bool { return len(r.position.readers) > 0 && r.position.readers[0] == r }

// Next implements queue.Source.
func (r *Reader) Next(steps *int) (queue.Delivery, queue.SourceState) {
	s, p := r.stream, r.position
	if s.rouse(r); p.returning > 0 {
		return queue.Delivery{}, queue.SourceWaits
	}
	for ; *steps > 0; *steps-- {
		gap := p.taken.FirstGap()
		switch {
		case gap.From < s.first:
			s.passCut(p, offsets.Span{From: gap.From, To: min(gap.To, s.first)})
			continue
		case r.spec.Browse && gap.From >= r.end:
			return queue.Delivery{}, queue.SourceDone
		case gap.From >= s.end:
			s.sleep(r, gap.From)
			return queue.Delivery{}, queue.SourceCaughtUp
		case r.spec.Browse:
			gap.To = min(gap.To, r.end)
		}
		page := s.cache.use(gap.From)
		if page == nil {
			s.setFollows(r, false)
			s.wantPage(r, gap.From)
			return queue.Delivery{}, queue.SourceWaits
		}
		if r.wants != page.To && page.To < s.end && !r.follows && s.cache.pageBytes(len(s.readers)) > minPageBytes {
			s.wantPage(r, page.To)
		}
		if it := r.find(page, offsets.Span{From: gap.From, To: min(gap.To, page.To)}, steps); it != nil {
			return r.delivery(it), queue.SourceHasNext
		}
	}
	return queue.Delivery{}, queue.SourceOutOfSteps
}

// find gives the first message of a span that matches, and passes over those before it.
func (r *Reader) find(in *page, span offsets.Span, steps *int) (found *item) {
	s, p, items := r.stream, r.position, in.from(span.From)
	for i := 0; i < len(items) && items[i].offset < span.To; i++ {
		it, sel := &items[i], r.spec.Selector
		if *steps--; sel != nil {
			*steps -= sel.Effort()
		}
		if sel == nil || s.subject.Matches(sel, it.get(), p.failures[it.offset], it.offset < p.seenBelow) {
			found, span.To = it, it.offset
		} else if *steps <= 0 {
			span.To = it.offset + 1
		}
	}
	s.pass(p, span)
	return found
}

func (r *Reader) delivery(it *item) queue.Delivery {
	p, m := r.position, it.get()
	if r.next == nil {
		r.next = new(queue.Entry)
	}
	r.next.Ref = persist.Ref{Seq: it.offset, Size: uint32(len(m.Body)), Durable: p.stored != nil}
	return queue.Delivery{Entry: r.next, Message: m, Failures: p.failures[it.offset], Redelivered: it.offset < p.seenBelow}
}

// Delivered implements queue.Source.
func (r *Reader) Delivered() {
	r.position.take(r.next.Ref.Seq)
	r.next = nil
}
