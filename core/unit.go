package core

import (
	"sync"

	"github.com/cairnmq/cairn/core/queue"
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
	// answered says that it is to be synced as if it had a reply.
	answered bool
	// memoryOnly is the bytes of its messages that skip the store.
	memoryOnly int64
	// reservedBytes is what its sends count against its client's vhost until they have arrived.
	reservedBytes int64
	// deadCopies is what the copies of its dead letters weigh, beside their bodies.
	deadCopies int64

	origin origin

	// To do before it is submitted.
	settlements []settlement
	moves       []move
	producers   []*Producer // those that have sent

	// To do when it completes.
	wakes      []*Consumer
	targets    []*target // those past len are kept for reuse
	recent     *target
	byQueue    map[*queueHost]*target
	returns    []queued
	waits      []waiter
	removals   []queued
	after      []func()
	replies    []Reply
	replyBytes int

	done func() // u.complete, bound once
}

// target is the messages that a unit brings to one queue.
type target struct {
	queue    *queueHost
	arrivals []arrival
}

var unitPool sync.Pool

func (b *Broker) newUnit(c *Client) *unit {
	u, _ := unitPool.Get().(*unit)
	if u == nil {
		u = &unit{byQueue: map[*queueHost]*target{}}
		u.done = u.complete
	}
	u.broker, u.client = b, c
	return u
}

func (u *unit) recycle() {
	if len(u.targets) > 1024 || cap(u.replies) > 4096 {
		return
	}
	for _, t := range u.targets {
		clear(t.arrivals)
		*t = target{arrivals: t.arrivals[:0]}
	}
	u.batch.Reset()
	clear(u.byQueue)
	clear(u.wakes)
	clear(u.replies)
	clear(u.removals)
	*u = unit{
		batch: u.batch, settlements: u.settlements, moves: u.moves, producers: u.producers, wakes: u.wakes[:0], removals: u.removals[:0],
		targets: u.targets[:0], byQueue: u.byQueue, replies: u.replies[:0], done: u.done,
	}
	unitPool.Put(u)
}

func (u *unit) target(q *queueHost) *target {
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
func (u *unit) weight() int64 { return int64(u.batch.Weight()+u.replyBytes) + u.memoryOnly }

// waiter is an entry that is to wait for its redelivery.
type waiter struct {
	queued
	until int64
}

// remove takes a taken entry out of its queue, which is locked, and out of the store.
// A lazy removal asks for no sync.
func (u *unit) remove(q *queueHost, e *queue.Entry, lazily bool) {
	if q.state.Remove(e); !e.Stored() {
		return
	}
	if u.removals = append(u.removals, queued{q, e}); lazily {
		u.batch.RemoveLazily(q.store, e.Ref)
		u.unsynced = u.unsynced || e.Ref.Durable
	} else {
		u.batch.Remove(q.store, e.Ref)
	}
}

// applySettlements turns settlements into storage operations.
func (u *unit) applySettlements() {
	eachUpdate(u.settlements, func(s *settlement) *queueHost { return s.consumer.queue },
		func(q *queueHost, s *settlement) { q.settle(u, s) })
	clear(u.settlements)
	u.settlements = u.settlements[:0]
	u.makeMoves()
}

func (u *unit) needsStore() bool { return u.batch.Weight() > 0 || u.batch.Sync || u.ordered }

// submit hands over a unit of the broker's own.
func (u *unit) submit() {
	if u.applySettlements(); u.needsStore() {
		u.broker.store.Stage(&u.batch)
		u.broker.store.Submit(&u.batch, u.done)
	} else {
		u.complete()
	}
}

// submitAndWait submits a unit of the broker's own and waits for it, or for the store
// to fail.
func (u *unit) submitAndWait() {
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
	u.recent, u.memoryOnly, u.deadCopies, u.ordered = nil, 0, 0, true
	u.broker.store.Stage(&part.batch)
	u.broker.store.Submit(&part.batch, part.done)
	_ = u.broker.store.WaitForRoom() // a failure shows when the rest is awaited
}

// complete makes the unit's work visible, and then lets its replies go.
func (u *unit) complete() {
	defer u.broker.stopOnPanic()
	wakeAll(u.wakes)
	for _, t := range u.targets {
		t.queue.update(func() { u.countLeftOut(t.queue.arrive(t.arrivals, u.batch.Puts), 0) })
	}
	if u.reservedBytes > 0 {
		u.client.vhost.bytes.Add(-u.reservedBytes)
	}
	eachLive(u.removals, (*queue.Queue).Removed)
	eachUpdate(u.waits, func(w *waiter) *queueHost { return w.queue }, func(q *queueHost, w *waiter) {
		if !q.deleted.Load() {
			q.state.Wait(w.entry, w.until)
		}
	})
	eachLive(u.returns, (*queue.Queue).Return)
	if u.broker.store.Err() != nil {
		return // nothing more is confirmed
	}
	if len(u.replies) > 0 {
		u.client.outbox.send(u.replyBytes, u.replies...)
	}
	// Only now, so that a client reads that it has rolled back or recovered
	// before it reads the redeliveries.
	eachLive(u.returns, func(q *queue.Queue, _ *queue.Entry) { q.Hold(-1) })
	for _, f := range u.after {
		f()
	}
	if u.client != nil {
		u.client.completed(u.weight())
	}
	u.recycle()
}
