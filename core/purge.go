package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// PurgeQueue drops the messages that are not out with a consumer, delayed and
// stuck ones too, and says how many they were.
func (c *Client) PurgeQueue(name string) (int64, error) { return c.PurgeMatching(name, "") }

// PurgeMatching is PurgeQueue for the messages that match a selector.
func (c *Client) PurgeMatching(name, selectorText string) (purged int64, err error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err != nil {
		return 0, err
	}
	refusal := q.refusePurge()
	if refusal != nil && sel == nil {
		return 0, refusal
	}
	finish := c.beginTaking(audit.QueuePurge, q, labelled("selector", selectorText))
	if sel == nil { // what is to be dropped is not delivered meanwhile
		q.updateLive(func() { q.state.Hold(+1) })
		defer q.updateLive(func() { q.state.Hold(-1) })
	}
	// The shelves first, so that what falls due meanwhile is found in its lane.
	for _, which := range []persist.Shelf{persist.Delayed, persist.Stuck} {
		for from := (persist.ShelfKey{}); from != endOfShelf; {
			purged += q.purgeShelf(which, &from, sel)
		}
	}
	if refusal != nil && purged == 0 { // of a stream, only the messages that are not in it yet can go
		finish(0, refusal)
		return 0, refusal
	}
	err = q.takeEach(sel, false, func(u *unit, taken []*queue.Entry) error {
		u.traceDrops(q, taken, queue.DropPurged)
		q.updateLive(func() {
			for _, e := range taken {
				u.remove(q, e, false)
			}
			q.state.CountDrop(queue.DropPurged, int64(len(taken)))
			purged += int64(len(taken))
		})
		return nil
	})
	finish(purged, err)
	c.work().ordered = true
	return purged, cmp.Or(c.Wait(), err)
}

func (q *queueHost) refusePurge() error {
	return q.refuseStream("queue.purge", "lower its x-max-age or x-max-length-bytes, or delete it")
}

// selectFrom finds a queue that the client may read, and compiles a selector.
func (c *Client) selectFrom(name, selectorText string) (*queueHost, *selector.Selector, error) {
	q, err := c.useQueue(name, auth.Read)
	if err != nil {
		return nil, nil, err
	}
	q.catchUp()
	sel, err := selector.CompileOptional(selectorText, c.broker.limits.Load().forSelectors())
	return q, sel, err
}

func (q *queueHost) spans() (spans []queue.Span) {
	q.locked(func() { spans = q.state.Spans() })
	return spans
}

// readAlone is read for a caller that does not hold workMu.
func (q *queueHost) readAlone(plan func() *queue.Read) bool {
	q.workMu.Lock()
	defer q.workMu.Unlock()
	return q.read(plan)
}

// takeEach takes the matching messages that are in the queue now, a page at a time,
// as queue.Queue.Take does. Act must remove each with u, or put it back.
func (q *queueHost) takeEach(sel *selector.Selector, bodies bool, act func(u *unit, taken []*queue.Entry) error) error {
	for _, span := range q.spans() {
		for !span.Done() {
			var taken []*queue.Entry
			if !q.readAlone(func() *queue.Read {
				return q.state.Take(&span, sel, bodies, func(page []*queue.Entry) { taken = page })
			}) {
				break
			}
			u := q.broker.newUnit(nil)
			err := act(u, taken)
			if u.submit(); err == nil {
				err = q.broker.store.WaitForRoom()
			}
			if err != nil {
				return err
			}
		}
	}
	return q.broker.store.Err()
}

// purgeShelf drops a page of shelved messages, and moves from on.
func (q *queueHost) purgeShelf(which persist.Shelf, from *persist.ShelfKey, sel *selector.Selector) int64 {
	q.workMu.Lock()
	defer q.workMu.Unlock()
	var page []shelved
	page, *from = q.readShelf(which, q.shelfStart(which, *from), never, sel)
	u := q.broker.newUnit(nil)
	q.unshelve(u, which, page)
	for _, item := range page {
		u.traceDrop(q, item.msg, queue.DropPurged.String(), "")
	}
	u.submitAndWait()
	q.countDrop(queue.DropPurged, int64(len(page)))
	return int64(len(page))
}
