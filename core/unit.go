package core

import (
	"sync"

	"github.com/cairnmq/cairn/persist"
)

// maxUnitBytes is where a client's unit is submitted without waiting for the
// end of its read.
const maxUnitBytes = 1 << 20

// unit is work that is stored as one batch and becomes visible as a whole. It
// belongs to one goroutine until it is submitted.
type unit struct {
	broker *Broker
	client *Client // nil for the broker's own work
	batch  persist.Batch
	// unsynced says that it has durable changes that do not ask for a sync.
	unsynced bool
	// ordered says that it must complete after all that the store has been
	// given, even if it has nothing to store.
	ordered bool
	loose   int64 // bytes of messages that skip the store
	// deadCopies is what the copies of its dead letters weigh, beside their bodies.
	deadCopies int64

	// To do before it is submitted.
	settlements []settlement
	moves       []move

	// To do when it completes.
	offers  []*Consumer
	targets []*target // those past len are kept for reuse
	recent  *target
	byQueue map[*queue]*target
	returns []queued
	waits   []waiter
	leaving []queued
	after   []func()
	replies []byte

	done func() // u.complete, bound once
}

// target is the messages that a unit brings to one queue.
type target struct {
	queue    *queue
	arrivals []arrival
}

var unitPool sync.Pool

func (b *Broker) newUnit(c *Client) *unit {
	u, _ := unitPool.Get().(*unit)
	if u == nil {
		u = &unit{byQueue: map[*queue]*target{}}
		u.done = u.complete
	}
	u.broker, u.client = b, c
	return u
}

func (u *unit) recycle() {
	if len(u.targets) > 1024 || cap(u.replies) > maxUnitBytes {
		return
	}
	for _, t := range u.targets {
		clear(t.arrivals)
		*t = target{arrivals: t.arrivals[:0]}
	}
	u.batch.Reset()
	clear(u.byQueue)
	clear(u.offers)
	*u = unit{
		batch: u.batch, settlements: u.settlements, moves: u.moves, offers: u.offers[:0],
		targets: u.targets[:0], byQueue: u.byQueue, replies: u.replies[:0], done: u.done,
	}
	unitPool.Put(u)
}

func (u *unit) target(q *queue) *target {
	if u.recent != nil && u.recent.queue == q {
		return u.recent
	}
	t := u.byQueue[q]
	if t == nil {
		if n := len(u.targets); n < cap(u.targets) {
			t = u.targets[:n+1][n]
		}
		if t == nil {
			t = &target{}
		}
		t.queue = q
		u.targets, u.byQueue[q] = append(u.targets, t), t
	}
	u.recent = t
	return t
}

// weight is about the memory that the unit keeps alive.
func (u *unit) weight() int64 { return int64(u.batch.Weight()+len(u.replies)) + u.loose }

// eachLocked visits items with their queues locked, once for each run of items
// of the same queue.
func eachLocked[T any](items []T, queueOf func(*T) *queue, visit func(*queue, *T)) {
	for i := 0; i < len(items); {
		q := queueOf(&items[i])
		q.lock()
		for ; i < len(items) && queueOf(&items[i]) == q; i++ {
			visit(q, &items[i])
		}
		q.unlock()
	}
}

func (x *queued) owner() *queue { return x.queue }

// prepare turns verdicts into storage operations.
func (u *unit) prepare() {
	eachLocked(u.settlements, func(s *settlement) *queue { return s.consumer.queue },
		func(q *queue, s *settlement) { q.settle(u, s) })
	clear(u.settlements)
	u.settlements = u.settlements[:0]
	u.makeMoves()
}

func (u *unit) needsStore() bool { return u.batch.Weight() > 0 || u.batch.Sync || u.ordered }

// submit hands over a unit of the broker's own.
func (u *unit) submit() {
	if u.prepare(); u.needsStore() {
		u.broker.store.Stage(&u.batch)
		u.broker.store.Submit(&u.batch, u.done)
	} else {
		u.complete()
	}
}

// commit submits a unit of the broker's own and waits for it, or for the store
// to fail.
func (u *unit) commit() {
	store, done := u.broker.store, make(chan struct{})
	u.after = append(u.after, func() { close(done) })
	u.submit()
	_ = store.Await(done)
}

// submitPart submits the storage operations gathered so far, with the arrivals
// that depend on them, and leaves the rest to complete after them.
func (u *unit) submitPart() {
	part := u.broker.newUnit(nil)
	part.batch, u.batch = u.batch, part.batch
	part.targets, u.targets = u.targets, part.targets
	part.byQueue, u.byQueue = u.byQueue, part.byQueue
	u.recent, u.loose, u.deadCopies, u.ordered = nil, 0, 0, true
	u.broker.store.Stage(&part.batch)
	u.broker.store.Submit(&part.batch, part.done)
	_ = u.broker.store.WaitForRoom() // a failure shows when the rest is awaited
}

// complete makes the unit's work visible, and then lets its replies go.
func (u *unit) complete() {
	offerAll(u.offers)
	for _, t := range u.targets {
		t.queue.arrive(t.arrivals, u.batch.Puts)
	}
	eachLocked(u.leaving, (*queued).owner, func(q *queue, x *queued) {
		if !q.deleted.Load() {
			q.forget(q.lane(x.entry.ref.Lane), x.entry)
		}
	})
	eachLocked(u.waits, (*waiter).owner, func(q *queue, w *waiter) {
		if !q.deleted.Load() {
			q.wait(w.entry, w.until)
		}
	})
	eachLocked(u.returns, (*queued).owner, func(q *queue, x *queued) {
		if q.deleted.Load() {
			return
		}
		// The expiry index has passed over it if it was out when it was due.
		if q.makeReady(x.entry); q.expired(x.entry) {
			q.condemn(q.lane(x.entry.ref.Lane), x.entry, DropExpired)
		}
		// As in RabbitMQ, a return meets the length limit before any consumer.
		q.dropping = q.dropping || q.overLimit()
	})
	if len(u.replies) > 0 {
		u.client.outbox.send(u.replies)
	}
	// Only now, so that a client reads that it has rolled back or recovered
	// before it reads the redeliveries.
	eachLocked(u.returns, (*queued).owner, func(q *queue, _ *queued) { q.paused-- })
	for _, f := range u.after {
		f()
	}
	if u.client != nil {
		u.client.completed(u.weight())
	}
	u.recycle()
}
