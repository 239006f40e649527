package queue

import (
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// minSetSearches is how many searches make it worth a scan's while to find their
// selectors by a selector.Set, and not to try each.
const minSetSearches = 8

// readAhead asks for the plain feed's next page before its consumers have run out.
func (q *Queue) readAhead() {
	if w := q.windowToReadAhead(); w != nil {
		q.reads.request(w, false)
	}
}

// windowToReadAhead is nil if enough is in memory already.
func (q *Queue) windowToReadAhead() *window {
	room := min(q.memory.allowance/2, 2*maxPageBytes)
	if q.onDisk == 0 || q.feeds.plain.consumers == 0 || q.memory.messages+q.ready.Bytes/q.ready.Count >= room {
		return nil
	}
	for _, l := range q.lanes {
		if w := q.feeds.plain.window(l); l.disk.count > 0 && !w.gap.empty() {
			// Entries without messages do not show in memory.messages.
			if w.entries.size >= readStepMessages {
				return nil
			}
			return w
		}
	}
	return nil
}

// readForWindow gives the read for the window that has waited longest. A window may
// have got its head meanwhile, as when the inbox has read the same returned message.
// Its gap is then left alone: a page for each such request would fill the memory.
func (q *Queue) readForWindow() *Read {
	for len(q.reads.windows) > 0 {
		w := q.reads.windows[0]
		q.reads.windows[0], q.reads.windows = nil, q.reads.windows[1:]
		bodies := w.wantsBodies
		w.requested, w.wantsBodies = false, false
		switch e, _ := w.head(); {
		case bodies && e != nil && e.msg == nil:
			return q.readBodies(w)
		case !w.gap.empty() && (e == nil || w == q.windowToReadAhead()):
			return q.readGap(w, bodies || w.feed != nil && w.feed.consumers > 0 && !q.overflowing)
		}
		q.wakeWaiters(w)
	}
	return nil
}

// readBodies gives a page of w's entries their messages again.
func (q *Queue) readBodies(w *window) *Read {
	var wanted []*Entry
	room, looked := q.memory.pageBytes(), 0
	for e := range w.entries.from(Position{}) {
		if e.state == Ready && e.msg == nil {
			if room -= e.Size() + MessageCost; room < 0 && len(wanted) > 0 {
				break
			}
			wanted = append(wanted, e)
		}
		if looked++; looked > 2*len(wanted)+fetchSpan {
			break // those further on have theirs
		}
	}
	var messages []*message.Message
	run := func(r *reader) (err error) {
		messages, err = ReadMessages(r.store, wanted)
		return err
	}
	return q.newRead(run, func() {
		for i, e := range wanted {
			switch {
			case e.state != Ready || e.msg != nil:
			case messages[i] == nil:
				q.reads.damage = fmt.Errorf("message %d is missing", e.Ref.Seq)
			default:
				q.memory.load(e, messages[i])
			}
		}
		q.wakeWaiters(w)
	})
}

// search is one window's part in a read of its gap.
type search struct {
	window   *window
	gap      gap
	selector *selector.Selector
	key      selector.Key
	group    uint64 // if not 0, only this group
	found    []int  // indexes in page.found
}

// page is what a read has found in one lane, for one search or several.
type page struct {
	lane      laneBounds
	searches  []search
	bodies    bool
	allBodies bool // even a large one that is not the first
	pageBytes int64

	// A scan for many searches divides their indexes between these two.
	matcher     selector.Set[int]
	unselective []int

	found   []found
	reached uint64 // it has looked at everything below
	skipped uint64 // the first message that it has seen and left out, or reached
}

func (q *Queue) newPage(l *lane, bodies bool, searches ...search) *page {
	return &page{lane: l.bounds(), searches: searches, bodies: bodies, pageBytes: q.memory.pageBytes(), skipped: nowhere.Seq}
}

func newSearch(w *window) search {
	s := search{window: w, gap: w.gap}
	if w.readTo = w.gap.to; w.feed != nil {
		s.selector, s.key = w.feed.selector, w.feed.key
	}
	if w.parked != nil {
		s.group = w.parked.group.id
	}
	return s
}

// covers says whether the message that was just parsed is in the search's gap and group.
func (s *search) covers(r *reader, m *persist.Stored) bool {
	return m.Seq >= s.gap.from && m.Seq < s.gap.to && (s.group == 0 || s.group == r.head.Group())
}

// match notes the message that was just parsed, as the page's next find, in each
// search that wants it. It is false if none does.
func (p *page) match(r *reader, m *persist.Stored) (wanted bool) {
	next, loaded := len(p.found), false
	take := func(s *search) {
		if n := len(s.found); n == 0 || s.found[n-1] != next { // a Set may give it twice
			wanted, s.found, r.kept = true, append(s.found, next), r.kept+8
		}
	}
	subject := func() *message.Subject {
		if !loaded {
			r.subject.Load(r.head, m.Failures, r.seen)
			loaded = true
		}
		return &r.subject
	}
	if p.matcher.Empty() {
		for i := range p.searches {
			if s := &p.searches[i]; s.covers(r, m) && (s.selector == nil || s.selector.Match(subject())) {
				take(s)
			}
		}
		r.effort += len(p.searches)
		return wanted
	}
	var few [16]int
	matches, effort := p.matcher.AppendMatches(append(few[:0], p.unselective...), subject())
	for _, i := range matches {
		if s := &p.searches[i]; s.covers(r, m) {
			take(s)
		}
	}
	r.effort += effort
	return wanted
}

// visit takes a message for the searches that want it, and says whether to go on.
func (p *page) visit(r *reader, m *persist.Stored) bool {
	if !r.parse(m, p.lane) {
		return false
	}
	if p.match(r, m) {
		f := r.found(m)
		// A large message further on is left until a consumer reaches it.
		if p.bodies && (p.allBodies || len(p.found) == 0 || int64(m.Size) <= maxPageBytes) {
			r.load(f, m)
		}
		p.found = append(p.found, f)
	} else {
		p.skipped = min(p.skipped, m.Seq)
	}
	if r.mayGoOn(p.pageBytes) {
		return true
	}
	p.reached = m.Seq + 1
	return false
}

// scan reads the stretch from where the first search starts.
func (p *page) scan(r *reader) error {
	for i, s := range p.searches {
		p.reached = max(p.reached, s.gap.to)
		if s.selector == nil {
			p.unselective = append(p.unselective, i)
		} else if len(p.searches) >= minSetSearches {
			p.matcher.Add(s.selector, s.key, i)
		}
	}
	return r.store.Scan(p.lane.number, p.searches[0].gap.from, p.reached, func(m *persist.Stored) bool { return p.visit(r, m) })
}

// raiseFloor moves diskPart.from past what a scan from there has found, since those
// messages are about to get entries. It stops at the first that the scan left out.
func (q *Queue) raiseFloor(l *lane, p *page) {
	if floor := q.diskFloor(l); l.disk.count > 0 && p.searches[0].gap.from <= floor {
		l.disk.from = max(floor, min(p.skipped, p.reached))
	}
}

// readGap searches a window's gap: by an index if there is one for it, and else by
// a scan that also serves the other windows that are waiting for that stretch.
func (q *Queue) readGap(w *window, bodies bool) *Read {
	l := w.lane
	if w.gap.from = max(w.gap.from, q.floor(l)); w.gap.empty() {
		return q.newRead(func(*reader) error { return nil }, func() { q.wakeWaiters(w) })
	}
	p := q.newPage(l, bodies, newSearch(w))
	looked := 0
	if ix, hashes := q.indexFor(w); ix != nil {
		lookup := q.newLookup(ix, l, hashes)
		return q.newRead(func(r *reader) error {
			err := lookup.fill(r, p)
			looked = r.count + r.postings
			return err
		}, func() { q.fillWindows(l, p, looked) })
	}
	q.reads.windows = slices.DeleteFunc(q.reads.windows, func(other *window) bool {
		withinReach := w.gap.from <= other.gap.from && other.gap.from < w.gap.from+readStepMessages
		if other.lane != l || other.gap.empty() || !withinReach || other.wantsBodies && !bodies {
			return false
		}
		if e, _ := other.head(); e != nil || q.isIndexed(other) {
			return false
		}
		other.requested, other.wantsBodies, p.searches = false, false, append(p.searches, newSearch(other))
		return true
	})
	return q.newRead(func(r *reader) error {
		err := p.scan(r)
		looked = r.count
		return err
	}, func() {
		q.raiseFloor(l, p)
		q.fillWindows(l, p, looked)
	})
}

// fillWindows gives each window of a page its finds, and closes its gap that far.
func (q *Queue) fillWindows(l *lane, p *page, looked int) {
	for i, f := range p.found {
		p.found[i].entry = q.enter(l, f.entry, f.notBefore)
	}
	for _, s := range p.searches {
		w := s.window
		if q.wakeWaiters(w); w.gap.empty() {
			continue // it has been discarded, or has run out of messages
		}
		for _, i := range s.found {
			if e := p.found[i].entry; e.state == Ready {
				w.add(e)
			}
		}
		if w.gap.from >= s.gap.from {
			w.gap.from = max(w.gap.from, min(p.reached, w.readTo))
		}
		if w.feed != nil {
			w.feed.searched += looked
		}
	}
	for _, f := range p.found {
		q.evictIfUnused(l, f.entry)
	}
}
