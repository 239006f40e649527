package queue

import (
	"container/heap"
	"slices"

	"github.com/cairnmq/cairn/core/selector"
)

// TakeWaiting reads the next page of a span, and takes the messages that match and wait for
// their redelivery. Use must see to it that each is put back, which makes it ready.
func (q *Queue) TakeWaiting(s *Span, sel *selector.Selector, use func([]*Entry)) *Read {
	return q.readSpan(s, sel, false, maxPageBytes, func(l *lane, p *page, entries []*Entry) {
		for _, f := range p.found {
			if e := l.stored.live(f.entry.position()); e != nil {
				entries = append(entries, e)
			} else if f.notBefore > q.now {
				entries = append(entries, q.enter(l, f.entry, f.notBefore))
			}
		}
		if entries = slices.DeleteFunc(entries, func(e *Entry) bool { return e.state != Waiting }); len(entries) == 0 {
			return
		}
		for _, e := range entries {
			q.take(l, e)
		}
		// Their old times must not end their next waits.
		q.waiting.byTime = slices.DeleteFunc(q.waiting.byTime, func(w waiter) bool { return w.entry.state != Waiting })
		heap.Init(&q.waiting.byTime)
		slices.SortFunc(entries, func(a, b *Entry) int { return a.position().compare(b.position()) })
		use(entries)
	})
}

// memoryOnlyTimes gives when each memory-only message ends its wait, if any of these waits.
// The store has the times of the others.
func (w *waitList) memoryOnlyTimes(entries []*Entry) map[*Entry]int64 {
	if !slices.ContainsFunc(entries, func(e *Entry) bool { return e.state == Waiting }) {
		return nil
	}
	times := map[*Entry]int64{}
	for _, waiter := range w.byTime {
		if !waiter.entry.Stored() {
			times[waiter.entry] = waiter.until
		}
	}
	return times
}
