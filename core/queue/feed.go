package queue

import (
	"iter"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
)

// A feed that took a long search is kept after its last consumer has left, for
// clients that subscribe anew for each message.
const (
	maxDormantFeeds = 8
	longSearch      = 1024 // see feed.searched
)

// feed is the messages that one selector matches, and the consumers that have it.
type feed struct {
	selector *selector.Selector // nil matches all
	key      selector.Key       // if it has one
	windows  []*window          // by the lanes' slots

	consumers int
	listed    int      // those of them that may have room
	idle      turnHeap // those that have room, and have found nothing
	searched  int      // the stored messages and postings that have been read for it
}

// window finds or makes the feed's window. A new one is rightly empty: seed has made
// one for each lane that had messages, and the feed is offered all that come later.
func (f *feed) window(l *lane) *window {
	for len(f.windows) <= l.slot {
		f.windows = append(f.windows, nil)
	}
	if f.windows[l.slot] == nil {
		f.windows[l.slot] = &window{lane: l, feed: f}
	}
	return f.windows[l.slot]
}

// allWindows includes those of parked groups.
func (f *feed) allWindows() iter.Seq[*window] {
	return func(yield func(*window) bool) {
		for _, w := range f.windows {
			if w == nil {
				continue
			}
			if !yield(w) {
				return
			}
			for p := range w.parking.all() {
				if !yield(&p.window) {
					return
				}
			}
		}
	}
}

// feedTable holds a queue's feeds, and finds those that match a message without
// asking the others.
type feedTable struct {
	plain feed // for consumers without a selector; it always exists
	// heads has every message and parks none. It exists once a TTL or a length
	// limit needs the first message of a lane in which plain has parked some.
	heads *feed

	bySelector map[string]*feed
	matcher    selector.Set[*feed]
	only       *feed   // if there is just one selector
	dormant    []*feed // the oldest first
}

func (t *feedTable) selective() bool { return len(t.bySelector) > 0 }

func (t *feedTable) all() iter.Seq[*feed] {
	return func(yield func(*feed) bool) {
		if !yield(&t.plain) || t.heads != nil && !yield(t.heads) {
			return
		}
		for _, f := range t.bySelector {
			if !yield(f) {
				return
			}
		}
	}
}

func (t *feedTable) add(sel *selector.Selector) *feed {
	f := &feed{selector: sel, key: sel.Key(message.IsFixed)}
	if t.bySelector == nil {
		t.bySelector = map[string]*feed{}
	}
	t.bySelector[sel.String()] = f
	t.matcher.Add(sel, f.key, f)
	t.findOnly()
	return f
}

func (t *feedTable) remove(f *feed) {
	delete(t.bySelector, f.selector.String())
	t.matcher.Remove(f.key, f)
	t.findOnly()
}

func (t *feedTable) findOnly() {
	if t.only = nil; len(t.bySelector) == 1 {
		for _, f := range t.bySelector {
			t.only = f
		}
	}
}

// appendMatches is that of selector.Set. One selector is quicker to try than to look up.
func (t *feedTable) appendMatches(matches []*feed, s *message.Subject) (_ []*feed, effort int) {
	if t.only == nil {
		return t.matcher.AppendMatches(matches, s)
	}
	if t.only.selector.Match(s) {
		matches = append(matches, t.only)
	}
	return matches, t.only.selector.Effort()
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// joinFeed gives the feed for a new consumer.
func (q *Queue) joinFeed(sel *selector.Selector) *feed {
	f := &q.feeds.plain
	if sel != nil {
		if f = q.feeds.bySelector[sel.String()]; f == nil {
			f = q.feeds.add(sel)
			q.seed(f)
		} else if f.consumers == 0 {
			q.feeds.dormant = without(q.feeds.dormant, f)
		}
	}
	f.consumers++
	return f
}

// seed gives a new feed the messages that are in the queue already: the stored
// ones as a gap, and the memory-only ones that match as entries.
func (q *Queue) seed(f *feed) {
	var ix *index
	if f.key.Shape != nil {
		ix = q.indexes.forShape(f.key.Shape, q.now)
	}
	for _, l := range q.lanes {
		if l.ready == 0 {
			continue
		}
		w := f.window(l)
		w.gap = gap{q.floor(l), l.end}
		candidates := l.memoryOnly.from(Position{})
		if ix != nil {
			candidates = ix.lane(l).memoryOnly.find(l, f.key, &q.subject)
		}
		for e := range candidates {
			if e.state == Ready && q.subject.Matches(f.selector, e.msg, e.Failures, e.seen) {
				w.add(e)
			}
		}
	}
}

func (q *Queue) leaveFeed(f *feed) {
	if f.consumers--; f.consumers > 0 || f.selector == nil {
		return
	}
	if t := &q.feeds; f.searched >= longSearch && !f.selector.ReadsClock() {
		if t.dormant = append(t.dormant, f); len(t.dormant) <= maxDormantFeeds {
			return
		}
		f, t.dormant = t.dormant[0], t.dormant[1:]
	}
	q.closeFeed(f)
}

func (q *Queue) closeFeed(f *feed) {
	q.feeds.remove(f)
	q.unparkAll(f)
	for w := range f.allWindows() {
		q.discard(w)
	}
	if !q.feeds.selective() {
		for _, l := range q.lanes {
			q.discard(&l.inbox)
			q.wakeWaiters(&l.inbox)
		}
	}
}

// headWindow is the window whose head is the lane's first ready message.
func (q *Queue) headWindow(l *lane) *window {
	if !q.groups.everParked {
		return q.feeds.plain.window(l)
	}
	if q.feeds.heads == nil {
		q.feeds.heads = &feed{}
		q.seed(q.feeds.heads)
	}
	return q.feeds.heads.window(l)
}

// classify offers the messages in the lanes' inboxes to the selective feeds that
// they match. It is a step apart from their arrival because it needs the message,
// which one that returns does not have, and because it may take long.
func (q *Queue) classify() {
	if !q.feeds.selective() {
		return
	}
	for _, l := range q.lanes {
		_, before := l.inbox.head()
		for q.steps > 0 && q.classifyFirst(l) {
			q.steps--
		}
		if _, after := l.inbox.head(); after != before || after == nowhere {
			q.wakeWaiters(&l.inbox)
		}
	}
}

// awaitsInbox says whether a selective consumer with room may want a message that
// has not been classified.
func (q *Queue) awaitsInbox() bool {
	return q.listed > q.feeds.plain.listed && slices.ContainsFunc(q.lanes, func(l *lane) bool {
		_, at := l.inbox.head()
		return at != nowhere
	})
}

// classifyFirst is false if the inbox is empty, or has to be read first.
func (q *Queue) classifyFirst(l *lane) bool {
	if l.ready == 0 {
		l.inbox.gap = gap{}
	}
	e, at := l.inbox.head()
	if e == nil || e.msg == nil {
		if at != nowhere {
			q.reads.request(&l.inbox, true)
		}
		return false
	}
	var few [4]*feed
	q.subject.Load(e.msg, e.Failures, e.seen)
	matches, steps := q.feeds.appendMatches(few[:0], &q.subject)
	q.subject.Clear()
	q.steps -= steps
	awaited := false
	for _, f := range matches {
		w := f.window(l)
		soon := f.listed > 0 && (q.memory.fitsPage() || w.isEmpty())
		q.offer(w, e, soon || q.memory.fits(0, f.consumers > 0))
		q.wakeOne(f)
		awaited = awaited || soon
	}
	if len(matches) == 0 {
		q.indexes.unmatched++
	}
	l.inbox.pop()
	if !awaited && !q.memory.fits(0, true) && (q.feeds.plain.listed == 0 || e.windows == 0) {
		q.memory.unload(e)
	}
	q.evictIfUnused(l, e)
	return true
}
