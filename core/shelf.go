package core

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const (
	shelfStepMessages = 2048
	stuckRetry        = 2000 // ms between tries to move stuck messages
)

// shelves is what a queue knows of the messages that it keeps beside its lanes: the
// delayed ones, and the undeliverable ones that are stuck on their way elsewhere.
// They are only in the store.
type shelves struct {
	delayed, stuck shelf
	retryStuckAt   int64
	fannedOut      uint64 // the serial of the last dead letter that fanOut has finished; workMu guards it
}

type shelf struct {
	// Amount.Bytes leaves out the messages whose serial is at most unweighed: the
	// store does not keep the sum, and a start reads no message.
	queue.Amount
	unweighed uint64
	from      persist.ShelfKey // none is before it
	newest    uint64           // none has a higher serial
}

func newShelves() shelves {
	return shelves{delayed: shelf{from: endOfShelf}, stuck: shelf{from: endOfShelf}}
}

func (s *shelves) recover(found *persist.Recovered) {
	s.delayed, s.stuck = shelf{Amount: queue.Amount{Count: found.Delayed}}, shelf{Amount: queue.Amount{Count: found.Stuck}}
	if found.Delayed > 0 {
		s.delayed.unweighed, s.delayed.newest = found.LastSerial, found.LastSerial
	}
}

func (s *shelves) count() int64 { return s.delayed.Count + s.stuck.Count }

var endOfShelf = persist.ShelfKey{Due: never}

func (s *shelf) nextDue() int64 {
	if s.Count == 0 {
		return never
	}
	return s.from.Due
}

func (s *shelf) lower(key persist.ShelfKey) {
	if key.Before(s.from) {
		s.from = key
	}
}

func (s *shelves) get(which persist.Shelf) *shelf {
	if which == persist.Stuck {
		return &s.stuck
	}
	return &s.delayed
}

func (s *shelves) stuckDue() int64 {
	if s.stuck.Count == 0 {
		return never
	}
	return s.retryStuckAt
}

// add counts a message that has been stored on a shelf.
func (s *shelves) add(p *persist.Put, now int64) {
	if p.Shelf == persist.Stuck && p.Due == forExchange {
		s.retryStuckAt = now
	} else if p.Shelf == persist.Stuck && s.stuck.Count == 0 {
		s.retryStuckAt = now + stuckRetry
	}
	s.get(p.Shelf).Add(+1, p.Ref.Size)
	s.get(p.Shelf).newest = p.Ref.Seq
	s.get(p.Shelf).lower(persist.ShelfKey{Due: p.Due, Serial: p.Ref.Seq})
}

// shelfStart gives from, or where the shelf starts if that is later.
func (q *queueHost) shelfStart(which persist.Shelf, from persist.ShelfKey) persist.ShelfKey {
	q.locked(func() {
		if start := q.shelves.get(which).from; from.Before(start) {
			from = start
		}
	})
	return from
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
func (q *queueHost) readShelf(which persist.Shelf, from persist.ShelfKey, until int64, sel *selector.Selector) (page []shelved, next persist.ShelfKey) {
	next = endOfShelf
	var size, count int64
	storage := q.storage()
	var subject message.Subject
	err := q.broker.store.ScanShelf(q.store, which, from, func(key persist.ShelfKey, m *persist.Stored) bool {
		if count++; key.Due > until || count > shelfStepMessages || size >= movePageBytes || storage.Head(m) == nil {
			next = key
			return false
		}
		if subject.Matches(sel, &storage.head, m.Failures, m.Seen) {
			msg := storage.Load(m)
			page, size = append(page, shelved{key, m.Pack, m.Failures, msg}), size+msg.Size()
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
func (q *queueHost) unshelve(u *unit, which persist.Shelf, items []shelved) {
	var bytes int64
	for _, item := range items {
		u.batch.Unshelve(q.store, which, item.key, item.pack)
		if item.key.Serial > q.shelves.get(which).unweighed {
			bytes += int64(len(item.msg.Body))
		}
	}
	u.after = append(u.after, func() {
		s := q.shelves.get(which)
		q.update(func() { s.Amount = s.Plus(queue.Amount{Count: -int64(len(items)), Bytes: -bytes}) })
	})
}

// weighDelayed adds up the delayed messages that were there at the start, if
// the queue or its vhost has a limit on bytes that they count against.
func (q *queueHost) weighDelayed() {
	if _, hasQuota := q.vhost.maxBytes(); !hasQuota && q.settings().MaxLengthBytes == settings.None {
		return
	}
	q.workMu.Lock()
	defer q.workMu.Unlock()
	s := &q.shelves.delayed
	if s.unweighed == 0 {
		return
	}
	var bytes int64
	_ = q.broker.store.ScanShelf(q.store, persist.Delayed, persist.ShelfKey{}, func(key persist.ShelfKey, m *persist.Stored) bool { // an error fails the store
		if key.Serial <= s.unweighed {
			bytes += int64(m.Size)
		}
		return true
	})
	q.update(func() { s.Bytes, s.unweighed = s.Bytes+bytes, 0 })
}

// takeFromShelf offers take the first messages of a shelf that are due by
// until, stops at the first that it refuses, and unshelves the others. It says
// how many those are. The caller holds workMu.
func (q *queueHost) takeFromShelf(u *unit, which persist.Shelf, until int64, take func(shelved) bool) int {
	s := q.shelves.get(which)
	var from persist.ShelfKey
	q.locked(func() { from, s.from = s.from, endOfShelf }) // what arrives meanwhile lowers it
	page, next := q.readShelf(which, from, until, nil)
	if refused := slices.IndexFunc(page, func(item shelved) bool { return !take(item) }); refused >= 0 {
		page, next = page[:refused], page[refused].key
	}
	q.locked(func() { s.lower(next) })
	q.unshelve(u, which, page)
	return len(page)
}

// releaseDelayed moves the delayed messages that are due to the end of their
// lanes, and fires the schedules.
func (q *queueHost) releaseDelayed(u *unit) {
	now := q.broker.clock.Now()
	q.takeFromShelf(u, persist.Delayed, now, func(item shelved) bool { return q.release(u, item, now) })
}

// retryStuck moves undeliverable messages on: to the error queue while that has
// room, and to the dead-letter exchange.
func (q *queueHost) retryStuck(u *unit) {
	now := q.broker.clock.Now()
	blocked := false
	u.origin = origin{queue: q, reason: reasonStuck}
	defer func() { u.origin = origin{} }()
	moved := q.takeFromShelf(u, persist.Stuck, forErrorQueue, func(item shelved) bool {
		// It is addressed to the queue that had no room, unless that has
		// been replaced since.
		name := cmp.Or(q.settings().ErrorQueue, item.msg.RoutingKey)
		blocked = !u.moveToQueue(q.vhost, name, item.msg.Readdressed("", name), now)
		return !blocked
	})
	if fannedOut := q.fanOut(now); fannedOut == 0 && (blocked || moved == 0) {
		q.update(func() { q.shelves.retryStuckAt = now + stuckRetry })
	}
}
