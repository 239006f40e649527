package queue

import (
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
)

// Span is what is left to look at of one lane: the messages with From <= position < To.
type Span struct {
	Lane     uint8
	From, To Position
}

// Done says whether nothing is left.
func (s *Span) Done() bool { return !s.From.Before(s.To) }

// Spans covers the messages that are in the queue now, in order of delivery.
func (q *Queue) Spans() []Span {
	spans := make([]Span, len(q.lanes))
	for i, l := range q.lanes {
		from := q.floor(l)
		if e := l.memoryOnly.first(); e != nil {
			from = min(from, e.Ref.Seq)
		}
		spans[i] = Span{l.number, Position{from, 0}, Position{l.end, l.lastRank + 1}}
	}
	return spans
}

// readSpan reads the next page of a span, and moves the span on. It gives use the
// stored messages that match, and the memory-only ones up to there that do.
func (q *Queue) readSpan(s *Span, sel *selector.Selector, bodies bool, pageBytes int64, use func(l *lane, p *page, memoryOnly []*Entry)) *Read {
	l := q.lane(s.Lane)
	p := q.newPage(l, bodies, search{gap: gap{max(s.From.Seq, q.floor(l)), s.To.Seq}, selector: sel})
	p.allBodies, p.pageBytes = true, max(q.memory.fullPage(), pageBytes)
	return q.newRead(p.scan, func() {
		end := s.To
		if p.reached < s.To.Seq {
			end = Position{p.reached, 0}
		}
		var memoryOnly []*Entry
		looked := 0
		for e := range l.memoryOnly.from(s.From) {
			if !e.position().Before(end) {
				break
			}
			if looked++; looked > stepsPerAdvance/4 {
				end = e.position()
				break
			}
			if e.state != forgotten && q.subject.Matches(sel, e.msg, e.Failures, e.seen) {
				memoryOnly = append(memoryOnly, e)
			}
		}
		for len(p.found) > 0 && !p.found[len(p.found)-1].entry.position().Before(end) {
			p.found, p.reached = p.found[:len(p.found)-1], min(p.reached, end.Seq)
		}
		s.From = end
		use(l, p, memoryOnly)
	})
}

// Copy is a message as a browser sees it.
type Copy struct {
	Message     *message.Message
	Position    Position
	State       State
	Failures    uint32
	Redelivered bool
	DueAt       int64 // if it is Waiting
	At          int64 // when it entered the queue
}

// Peek reads the next page of a span, and gives use copies of the messages that
// match. It changes nothing.
func (q *Queue) Peek(s *Span, sel *selector.Selector, use func([]Copy)) *Read {
	return q.readSpan(s, sel, true, 0, func(l *lane, p *page, memoryOnly []*Entry) {
		var copies []Copy
		add := func(e *Entry, m *message.Message, state State, dueAt int64) {
			if state != Waiting {
				dueAt = 0
			}
			if state == Taken || state < removing && !q.expired(e) {
				copies = append(copies, Copy{m, e.position(), state, e.Failures, e.seen, dueAt, e.At})
			}
		}
		for _, f := range p.found {
			switch e := l.stored.live(f.entry.position()); {
			case e != nil:
				add(e, f.entry.msg, e.state, f.notBefore)
			case f.notBefore > q.now:
				add(f.entry, f.entry.msg, Waiting, f.notBefore)
			default:
				add(f.entry, f.entry.msg, Ready, 0)
			}
		}
		times := q.waiting.memoryOnlyTimes(memoryOnly)
		for _, e := range memoryOnly {
			add(e, e.msg, e.state, times[e])
		}
		slices.SortFunc(copies, func(a, b Copy) int { return a.Position.compare(b.Position) })
		use(copies)
	})
}

// Take reads the next page of a span, and takes the messages that match and are
// not out with a consumer. Use must see to it that each is removed or put back.
// With bodies it gets only ready messages, and each entry has its message.
func (q *Queue) Take(s *Span, sel *selector.Selector, bodies bool, use func([]*Entry)) *Read {
	return q.readSpan(s, sel, bodies, maxPageBytes, func(l *lane, p *page, entries []*Entry) {
		q.raiseFloor(l, p)
		for _, f := range p.found {
			entries = append(entries, q.enter(l, f.entry, f.notBefore))
		}
		entries = slices.DeleteFunc(entries, func(e *Entry) bool { return e.state != Ready && (bodies || e.state != Waiting) })
		for _, e := range entries {
			q.take(l, e)
		}
		slices.SortFunc(entries, func(a, b *Entry) int { return a.position().compare(b.position()) })
		use(entries)
	})
}

// browser is the state of a consumer that gets copies.
type browser struct {
	spans []Span
	page  []Copy
	// awake says that it is in Queue.browsing, or waits for a read.
	awake bool
}

func (q *Queue) wakeBrowser(k *Consumer) {
	if !k.browser.awake {
		k.browser.awake, q.browsing = true, append(q.browsing, k)
	}
}

func (q *Queue) serveBrowsers() {
	for _, k := range q.browsing {
		if k.browser.awake = false; k.started {
			q.serveBrowser(k)
		}
	}
	q.browsing = nil
}

func (q *Queue) serveBrowser(k *Consumer) {
	b := k.browser
	for ; len(b.page) > 0; b.page = b.page[1:] {
		c := &b.page[0]
		if !q.hasRoom(k) || !q.offerDelivery(k, &Entry{}, c.Message, c.Failures, c.Redelivered, 0) {
			return
		}
		c.Message = nil
	}
	for len(b.spans) > 0 && b.spans[0].Done() {
		b.spans = b.spans[1:]
	}
	if len(b.spans) > 0 {
		b.awake, q.reads.browsers = true, append(q.reads.browsers, k)
		return
	}
	k.started = false
	k.spec.Outlet.BrowseDone()
}

func (q *Queue) readForBrowser() *Read {
	if len(q.reads.browsers) == 0 {
		return nil
	}
	k := q.reads.browsers[0]
	q.reads.browsers = slices.Delete(q.reads.browsers, 0, 1)
	return q.Peek(&k.browser.spans[0], k.spec.Selector, func(copies []Copy) {
		k.browser.page = slices.DeleteFunc(copies, func(c Copy) bool {
			if c.State == Taken && k.spec.BrowseUnsettled && c.Message != nil {
				return c.Message.Expires != 0 && c.Message.Expires <= q.now
			}
			return c.State != Ready || c.Message == nil
		})
		q.browsing = append(q.browsing, k)
	})
}
