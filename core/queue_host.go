package core

import (
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/stream"
	"github.com/cairnmq/cairn/persist"
)

// queueHost runs a queue.Queue, which has no lock, clock or disk of its own. It
// also keeps what that knows nothing of: the declaration, and the shelves.
type queueHost struct {
	// When a client has declared it in this run, and that client's number. They are set before others can find it.
	declaredAt int64
	declaredBy uint64

	broker     *Broker
	vhost      *vhost
	name       string
	store      *persist.Queue
	stored     bool    // it survives a restart
	owner      *Client // of an exclusive queue
	reply      bool    // it is a direct reply-to address
	autoDelete bool

	// vhost.mu guards these.
	def                    queueDefinition
	policy, operatorPolicy *Policy // the ones that apply, or nil

	current      atomic.Pointer[settings.Queue]
	roomInMemory atomic.Int64 // see queue.Queue.RoomInMemory
	deleted      atomic.Bool  // set under mu
	// uncountedBefore is a time by which every message that is Delivery.Uncounted in this run
	// had arrived. The store has no mark for those. It is set under mu.
	uncountedBefore atomic.Int64

	tracedSince atomic.Int64 // when it got its x-trace-window

	// workMu is held for a read of the store and what follows from it.
	workMu sync.Mutex

	mu      sync.Mutex
	now     int64
	state   *queue.Queue
	stream  *stream.Stream // nil unless it is one, which never changes: see stream_host.go
	shelves shelves
	keying  keying
	weight  queueWeight
	usage   queueUsage
	timer   wakeup
	sampler sampler
	// hasWork is the answer of the last advance, and working says that the worker runs.
	hasWork, working bool
}

// queueUsage is what decides when a queue is deleted unasked.
type queueUsage struct {
	at               int64 // it was last used
	lastConsumerLeft bool
	prepared         int // the prepared transactions that use it
}

// Name implements topology.Destination.
func (q *queueHost) Name() string { return q.name }

// Durable implements topology.Destination.
func (q *queueHost) Durable() bool { return q.stored }

func (q *queueHost) settings() *settings.Queue { return q.current.Load() }

// update runs change with the queue locked, and then takes the steps that have
// become possible: it delivers, and starts the worker or the timer.
func (q *queueHost) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.broker.stopOnPanic()
	q.now = q.broker.clock.Now()
	if q.state.SetNow(q.now); q.stream != nil {
		q.stream.SetNow(q.now)
	}
	if q.sampler.isDue(q.now) {
		q.takeSample()
	}
	change()
	q.advance()
}

// updateLive is update, unless the queue has been deleted.
func (q *queueHost) updateLive(change func()) {
	q.update(func() {
		if !q.deleted.Load() {
			change()
		}
	})
}

// locked runs f with the queue locked, for what lets no message move.
func (q *queueHost) locked(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.broker.stopOnPanic()
	f()
}

func (q *queueHost) advance() {
	b := q.broker
	if q.hasWork = false; q.deleted.Load() || !b.started.Load() || b.stopping.Load() {
		return
	}
	q.updateKeying()
	work := q.advanceState()
	q.removeReplaced()
	q.reweigh()
	q.roomInMemory.Store(q.state.RoomInMemory())
	if work.MemoryIsTight {
		b.shedSoon(q.now)
	}
	q.hasWork = work.Now || q.keying.hasBacklog()
	for _, at := range [...]int64{q.shelves.delayed.nextDue(), q.shelves.stuckDue(), q.unusedAt()} {
		if at <= q.now {
			q.hasWork = true
		} else {
			work.WakeAt = min(work.WakeAt, at)
		}
	}
	if q.hasWork && !q.working && b.store.Err() == nil {
		q.working = true
		b.spawn(q.work)
	}
	if q.timer.needs(work.WakeAt) {
		q.timer.set(b.clock, q.now, work.WakeAt, func() { q.update(q.timer.clear) })
	}
}

// unusedAt is when x-expires deletes the queue.
func (q *queueHost) unusedAt() int64 {
	expires := q.settings().Expires
	if consumers, browsers := q.state.Attached(); expires == settings.None || consumers+browsers+q.usage.prepared > 0 {
		return never
	}
	return q.usage.at + expires
}

// close empties a queue that is being deleted, and says how many messages were
// ready. The queue is locked.
func (q *queueHost) close() (ready int64) {
	ready = q.stateStats().Ready.Count
	q.deleted.Store(true)
	for k := range q.state.Consumers() {
		consumerOf(k).end(QueueDeleted)
	}
	for k := range q.state.Browsers() {
		consumerOf(k).end(QueueDeleted)
	}
	if q.state.Close(q.shelves.count()); q.stream != nil {
		q.state.CountDrop(queue.DropQueueDeleted, ready)
		q.stream.Close()
	}
	q.broker.totals.retire(q.state.Stats().Flow)
	q.report(0)
	q.timer.clear()
	return ready
}

func (q *queueHost) countDrop(reason DropReason, n int64) {
	q.locked(func() { q.state.CountDrop(reason, n) })
}

// eachUpdate visits items inside an update of their queues, once for each run of
// items of the same queue.
func eachUpdate[T any](items []T, queueOf func(*T) *queueHost, visit func(*queueHost, *T)) {
	for len(items) > 0 {
		q, n := queueOf(&items[0]), 1
		for n < len(items) && queueOf(&items[n]) == q {
			n++
		}
		q.update(func() {
			for i := range items[:n] {
				visit(q, &items[i])
			}
		})
		items = items[n:]
	}
}

// queued is an entry with its queue.
type queued struct {
	queue *queueHost
	entry *queue.Entry
}

// eachLive is eachUpdate for the entries whose queues have not been deleted.
func eachLive(items []queued, visit func(*queue.Queue, *queue.Entry)) {
	eachUpdate(items, func(x *queued) *queueHost { return x.queue }, func(q *queueHost, x *queued) {
		if !q.deleted.Load() {
			visit(q.state, x.entry)
		}
	})
}
