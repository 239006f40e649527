package queue

import (
	"container/list"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// never is a time that does not come.
const never = persist.Never

// stepsPerAdvance bounds one Advance to about a millisecond, so that no queue
// holds up the goroutine that completes everybody's commits. A step is a delivery,
// a message parked, or a selector tried.
const stepsPerAdvance = 4 << 10

// Queue is one queue's messages and consumers.
type Queue struct {
	shared   *Shared
	settings *settings.Queue
	now      int64
	steps    int // left in this Advance
	closed   bool

	lanes           []*lane // highest priority first
	ready, reserved Amount
	held            Amount // in any state
	onDisk, unacked int64
	returning       int64 // between Settle and Return
	counts          Counts

	consumers, browsers list.List // of *Consumer
	active              *Consumer // if set, no other is served
	turns               turnHeap  // the consumers that are to look for a message
	lastTurn            uint64
	listed, behindReads int // consumers in any place but unlisted, and in behindRead
	stalled, draining   []*Consumer
	browsing            []*Consumer // the browsers that may have room
	sourced             []*Consumer // and those with a Source
	// holds counts the reasons to deliver nothing. See Hold.
	holds       int
	overflowing bool // it is too long, and cannot drop its head yet

	feeds   feedTable
	groups  groupTable
	indexes indexTable
	waiting waitList
	expiry  expiryState
	reads   readList
	drops   []Drop
	memory  memory

	lastValues lastValues

	subject message.Subject
	offered Delivery
}

// New makes an empty queue.
func New(shared *Shared, s *settings.Queue) *Queue {
	q := &Queue{shared: shared, settings: s, expiry: expiryState{from: persist.ExpiryKey{Due: never}}}
	q.memory.queue = q
	return q
}

// Recover gives a new queue the messages that the store has for it.
func (q *Queue) Recover(found *persist.Recovered) {
	for _, stored := range found.Lanes {
		l := q.lane(stored.Number)
		l.end, l.seenBelow, l.ready = stored.Next, stored.SeenBelow, stored.Count
		l.disk = diskPart{count: stored.Count, from: stored.Floor, changes: 1}
		q.feeds.plain.window(l).gap = gap{stored.Floor, stored.Next}
		q.onDisk += stored.Count
		q.held = q.held.Plus(Amount{stored.Count, stored.Bytes})
		q.ready = q.ready.Plus(Amount{stored.Count, stored.Bytes})
	}
	if found.HasExpiry {
		q.expiry.from = persist.ExpiryKey{}
	}
}

// SetNow begins a round. The time is in epoch milliseconds.
func (q *Queue) SetNow(now int64) {
	q.now = now
	q.memory.refresh()
}

// SetSettings replaces the queue's settings.
func (q *Queue) SetSettings(s *settings.Queue) {
	q.settings = s
	q.chooseActive()
	q.setLastValueHeader(s.LastValueKey)
}

// Hold adds to or takes from the reasons to deliver nothing: a purge, or a failed
// delivery that must not lose its place while its new count is synced.
func (q *Queue) Hold(change int) { q.holds += change }

// Work is what Advance leaves to the queue's owner.
type Work struct {
	// Now says that there is a Read or a Drop to take, or that Advance should be
	// called again.
	Now bool
	// WakeAt is when Advance should next be called, or persist.Never.
	WakeAt int64
	// MemoryIsTight asks for Shed on all queues.
	MemoryIsTight bool
}

// Advance takes the steps that have become possible.
func (q *Queue) Advance() Work {
	q.steps = stepsPerAdvance
	q.releaseWaiting()
	q.classify()
	q.dispatch()
	if q.steps > 0 {
		q.expiry.endLastChances()
	}
	ready := q.ready.Count
	if q.expireHeads(); q.ready.Count != ready && len(q.stalled) > 0 {
		q.dispatch()
	}
	q.serveBrowsers()
	q.serveSourced()
	if len(q.draining) > 0 {
		q.finishDrains()
	}
	tight := q.tidy()
	q.readAhead()
	wakeAt := int64(never)
	for _, at := range [...]int64{q.waiting.next(), q.headDeadline(), q.expiry.from.Due} {
		if at > q.now { // what is due already is among the work
			wakeAt = min(wakeAt, at)
		}
	}
	return Work{Now: q.steps <= 0 || len(q.drops) > 0 || q.hasRead(), WakeAt: wakeAt, MemoryIsTight: tight}
}

// tidy gives back the memory of forgotten entries, and says whether the budget is
// running out.
func (q *Queue) tidy() (tight bool) {
	for _, l := range q.lanes {
		l.stored.sweep()
		l.memoryOnly.sweep()
	}
	if q.lastValues.memoryOnly != nil {
		q.forgetMemoryOnlyKeys()
	}
	return q.memory.report()
}

// Lagging says whether the counts would change if the queue's work were done now.
func (q *Queue) Lagging() bool {
	return len(q.drops) > 0 || q.expiry.from.Due <= q.now || q.hasRead() && (q.overflowing || q.settings.MessageTTL != settings.None)
}

// take claims a ready or waiting entry. Its taker must in the end remove it, or
// put it back.
func (q *Queue) take(l *lane, e *Entry) {
	if e.state == Ready {
		q.countReady(l, e, -1)
	} else {
		q.waiting.Add(-1, e.Ref.Size)
	}
	e.state = Taken
}

func (q *Queue) countReady(l *lane, e *Entry, n int64) {
	l.ready += n
	q.ready.Add(n, e.Ref.Size)
}

// Close empties a queue that is being deleted, together with the messages that
// its owner keeps beside it. Deliveries that are unsettled come back to nothing:
// after Close, no method that takes an Entry or adds something may be called.
func (q *Queue) Close(shelved int64) {
	q.CountDrop(DropQueueDeleted, q.ready.Count+q.out()+q.waiting.Count+shelved)
	q.memory.setConsuming(false)
	*q = Queue{shared: q.shared, settings: q.settings, closed: true, counts: q.counts, memory: memory{queue: q, reported: q.memory.reported}}
	q.memory.report()
}
