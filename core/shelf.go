package core

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const (
	shelfStepMessages = 2048
	stuckRetry        = 2000 // ms between tries to move stuck messages
)

// shelf is what a queue knows of the messages that it keeps beside its lanes.
// They are only in the store.
type shelf struct {
	count int64
	from  persist.ShelfKey // none is before it
	// bytes is the size of their bodies, without those whose serial is at most
	// unweighed: the store does not keep the sum, and a start reads no message.
	bytes     int64
	unweighed uint64
}

var endOfShelf = persist.ShelfKey{Due: never}

func (s *shelf) nextDue() int64 {
	if s.count == 0 {
		return never
	}
	return s.from.Due
}

func (s *shelf) lower(key persist.ShelfKey) {
	if key.Before(s.from) {
		s.from = key
	}
}

func (q *queue) shelf(which persist.Shelf) *shelf {
	if which == persist.Stuck {
		return &q.stuck
	}
	return &q.delayed
}

func (q *queue) stuckDue() int64 {
	if q.stuck.count == 0 {
		return never
	}
	return q.retryStuckAt
}

func (q *queue) arriveOnShelf(p *persist.Put) {
	s := q.shelf(p.Shelf)
	if p.Shelf == persist.Stuck && p.Due == forExchange {
		q.retryStuckAt = q.now
	} else if p.Shelf == persist.Stuck && s.count == 0 {
		q.retryStuckAt = q.now + stuckRetry
	}
	s.count++
	s.bytes += int64(p.Ref.Size)
	s.lower(persist.ShelfKey{Due: p.Due, Serial: p.Ref.Seq})
}

// shelved is a message read from a shelf.
type shelved struct {
	key      persist.ShelfKey
	pack     uint64
	failures uint32
	msg      *Message
}

// readShelf gives one step's worth of a shelf's messages that match and are due
// by until, and the key to go on from. The caller holds workMu.
func (q *queue) readShelf(which persist.Shelf, from persist.ShelfKey, until int64, sel *selector.Selector) (page []shelved, next persist.ShelfKey) {
	next = endOfShelf
	var size, count int64
	d := decoder{queue: q}
	err := q.broker.store.ScanShelf(q.store, which, from, func(key persist.ShelfKey, m *persist.Stored) bool {
		if count++; key.Due > until || count > shelfStepMessages || size >= maxPageBytes || !d.parse(m) {
			next = key
			return false
		}
		if d.subject.matches(sel, &d.head, m.Failures, m.Seen) {
			msg := d.message(m)
			page, size = append(page, shelved{key, m.Pack, m.Failures, msg}), size+msg.size()
		}
		return true
	})
	if err != nil || q.broker.store.Err() != nil {
		return nil, endOfShelf
	}
	return page, next
}

// unshelve takes messages off a shelf with u, which must complete before the
// shelf is read again.
func (q *queue) unshelve(u *unit, which persist.Shelf, items []shelved) {
	var bytes int64
	for _, item := range items {
		u.batch.Unshelve(q.store, which, item.key, item.pack)
		u.batch.Sync = u.batch.Sync || q.stored
		if item.key.Serial > q.shelf(which).unweighed {
			bytes += int64(len(item.msg.Body))
		}
	}
	u.after = append(u.after, func() {
		q.lock()
		q.shelf(which).count -= int64(len(items))
		q.shelf(which).bytes -= bytes
		q.unlock()
	})
}

// weighDelayed adds up the delayed messages that were there at the start, if
// the queue has a limit on bytes that they count against.
func (q *queue) weighDelayed() {
	if q.settings().MaxLengthBytes == settings.None {
		return
	}
	q.workMu.Lock()
	defer q.workMu.Unlock()
	if q.delayed.unweighed == 0 {
		return
	}
	var bytes int64
	_ = q.broker.store.ScanShelf(q.store, persist.Delayed, persist.ShelfKey{}, func(key persist.ShelfKey, m *persist.Stored) bool { // an error fails the store
		if key.Serial <= q.delayed.unweighed {
			bytes += int64(m.Size)
		}
		return true
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.delayed.bytes, q.delayed.unweighed = q.delayed.bytes+bytes, 0
}

// takeFromShelf offers take the first messages of a shelf that are due by
// until, stops at the first that it refuses, and unshelves the others. It says
// how many those are. The caller holds workMu.
func (q *queue) takeFromShelf(u *unit, which persist.Shelf, until int64, take func(shelved) bool) int {
	s := q.shelf(which)
	q.mu.Lock()
	from := s.from
	s.from = endOfShelf // what arrives meanwhile lowers it
	q.mu.Unlock()
	page, next := q.readShelf(which, from, until, nil)
	if refused := slices.IndexFunc(page, func(item shelved) bool { return !take(item) }); refused >= 0 {
		page, next = page[:refused], page[refused].key
	}
	q.mu.Lock()
	s.lower(next)
	q.mu.Unlock()
	q.unshelve(u, which, page)
	return len(page)
}

// releaseDelayed moves the delayed messages that are due to the end of their
// lanes.
func (q *queue) releaseDelayed(u *unit) {
	now := q.broker.clock.Now()
	q.takeFromShelf(u, persist.Delayed, now, func(item shelved) bool {
		u.enqueue(q, item.msg, now, &placement{failures: item.failures, again: true})
		return true
	})
}

// retryStuck moves undeliverable messages on: to the error queue while that has
// room, and to the dead-letter exchange.
func (q *queue) retryStuck(u *unit) {
	now := q.broker.clock.Now()
	blocked := false
	moved := q.takeFromShelf(u, persist.Stuck, forErrorQueue, func(item shelved) bool {
		// It is addressed to the queue that had no room, unless that has
		// been replaced since.
		item.msg.RoutingKey = cmp.Or(q.settings().ErrorQueue, item.msg.RoutingKey)
		blocked = !u.moveToQueue(q.vhost, item.msg.RoutingKey, item.msg, now)
		return !blocked
	})
	if fannedOut := q.fanOut(now); fannedOut == 0 && (blocked || moved == 0) {
		q.mu.Lock()
		q.retryStuckAt = now + stuckRetry
		q.mu.Unlock()
	}
}
