package core

import (
	"slices"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// DeliverNow makes a queue's delayed messages that match due, and says how many they were.
// A schedule fires once, and goes on from there.
func (c *Client) DeliverNow(name, selectorText string) (due int64, err error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err != nil {
		return 0, err
	}
	finish := c.beginTaking(audit.QueueDeliverNow, q, labelled("selector", selectorText))
	defer func() { finish(due, err) }()
	for _, span := range q.spans() { // those that wait in their places for a redelivery
		for !span.Done() && c.broker.store.Err() == nil && !q.deleted.Load() {
			var taken []*queue.Entry
			q.readAlone(func() *queue.Read {
				return q.state.TakeWaiting(&span, sel, func(page []*queue.Entry) { taken = page })
			})
			due += q.endWaits(taken)
		}
	}
	var newest uint64
	q.locked(func() { newest = q.shelves.delayed.newest })
	for from := (persist.ShelfKey{}); from != endOfShelf; {
		due += q.releaseEarly(&from, sel, newest)
	}
	return due, c.broker.store.Err()
}

// releaseEarly releases a page of the delayed shelf, and moves from on. It leaves what has a
// serial above newest: a schedule that has fired is on the shelf again, further on.
func (q *queueHost) releaseEarly(from *persist.ShelfKey, sel *selector.Selector, newest uint64) int64 {
	q.workMu.Lock()
	defer q.workMu.Unlock()
	var page []shelved
	page, *from = q.readShelf(persist.Delayed, q.shelfStart(persist.Delayed, *from), never, sel)
	page = slices.DeleteFunc(page, func(item shelved) bool { return item.key.Serial > newest })
	u, now := q.broker.newUnit(nil), q.broker.clock.Now()
	if left := slices.IndexFunc(page, func(item shelved) bool { return !q.release(u, item, now) }); left >= 0 {
		page, *from = page[:left], page[left].key
	}
	q.unshelve(u, persist.Delayed, page)
	u.submitAndWait()
	return int64(len(page))
}

// endWaits makes entries that TakeWaiting has given ready, durably.
func (q *queueHost) endWaits(taken []*queue.Entry) int64 {
	u := q.broker.newUnit(nil)
	for _, e := range taken {
		if e.Stored() {
			u.batch.Mark(q.store, e.Ref, persist.Mark{Failures: e.Failures, Seen: true})
		}
	}
	u.submitAndWait()
	q.updateLive(func() {
		for _, e := range taken {
			q.state.PutBack(e)
		}
	})
	return int64(len(taken))
}

// dueAt is when a message on the delayed shelf is to be delivered. Its key may be sooner, if it
// expires before that.
func (item *shelved) dueAt() int64 {
	if at := item.msg.DeliverAt(); item.failures == 0 && at+1 >= item.key.Due {
		return at
	}
	return item.key.Due
}
