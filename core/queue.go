package core

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// queue is a state machine behind one mutex. Whoever changes it does so between
// lock and unlock, and unlock takes every step that has become possible.
type queue struct {
	broker     *Broker
	vhost      *vhost
	name       string
	store      *persist.Queue
	stored     bool    // it survives a restart
	owner      *Client // of an exclusive queue
	reply      bool    // it is a direct reply-to address
	autoDelete bool

	// vhost.mu guards these.
	def      queueDefinition
	policy   *Policy // the one that applies, or nil
	bindings map[*binding]struct{}

	current   atomic.Pointer[settings.Queue]
	looseRoom atomic.Int64
	deleted   atomic.Bool // set under mu

	// workMu is held for a read of the store and what follows from it.
	workMu sync.Mutex

	mu    sync.Mutex
	now   int64
	lanes []*lane // highest priority first

	ready, readyBytes       int64
	reserved, reservedBytes int64 // let in, and not yet visible
	onDisk, unacked         int64
	// paused counts the reasons to deliver nothing: a purge, or a failed
	// delivery that must not lose its place while its new count is synced.
	paused int

	consumers []*Consumer // in order of arrival, without browsers
	browsers  []*Consumer
	hungry    consumerList // those that may have room
	active    *Consumer    // if set, no other is served
	deserted  bool         // its last consumer has left
	prepared  int          // the prepared transactions that use it
	groups    groups
	subject   subject

	waiting        waitingHeap
	waitingCount   int64
	waitingBytes   int64
	delayed, stuck shelf
	retryStuckAt   int64
	fannedOut      uint64            // the serial of the last dead letter that fanOut has finished; workMu guards it
	expiry         persist.ExpiryKey // the index has nothing due before it
	expiring       bool              // the worker is reading the index
	usedAt         int64
	timer          wakeup

	doomed    []move      // for the worker to take out
	scanners  []*Consumer // they need a read of their own
	working   bool
	reading   bool
	notBefore map[*entry]int64 // from the last read; see decoder
	dropping  bool             // it is too long, and waits for the worker

	usage, reported usage
	cold            bool // it has been shed, and has not delivered since
	deliveredAtShed uint64
	counts          queueCounts
}

func (q *queue) settings() *settings.Queue { return q.current.Load() }

func (q *queue) lock() {
	q.mu.Lock()
	q.now = q.broker.clock.Now()
}

func (q *queue) unlock() {
	if !q.deleted.Load() && q.broker.started.Load() {
		q.advance()
	}
	q.mu.Unlock()
}

func (q *queue) advance() {
	q.releaseWaiting()
	q.dispatch()
	q.expireHeads()
	if !q.reading {
		for _, l := range q.lanes {
			if l.gone > 0 {
				q.usage.entries -= int64(l.trim())
			}
		}
	}
	q.account()
	q.readAhead()
	if !q.working && q.hasWork() {
		q.working = true
		q.broker.tasks.spawn(q.work)
	}
	if at := q.nextWakeup(); q.timer.needs(at) && !q.broker.stopping.Load() {
		q.timer.set(q.broker.clock, q.now, at, q.onTimer)
	}
}

func (q *queue) onTimer() {
	q.lock()
	q.timer.clear()
	q.unlock()
}

// nextWakeup is the next time at which the queue has something to do. What is
// due already has been left to the worker.
func (q *queue) nextWakeup() int64 {
	next := int64(never)
	for _, at := range [...]int64{
		q.waiting.next(), q.headDeadline(), q.expiry.Due, q.delayed.nextDue(), q.stuckDue(), q.unusedAt(),
	} {
		if at > q.now {
			next = min(next, at)
		}
	}
	return next
}

// unusedAt is when x-expires deletes the queue.
func (q *queue) unusedAt() int64 {
	if expires := q.settings().Expires; expires != settings.None && len(q.consumers)+len(q.browsers)+q.prepared == 0 {
		return q.usedAt + expires
	}
	return never
}

func (q *queue) lane(number uint8) *lane {
	i := 0
	for ; i < len(q.lanes) && q.lanes[i].number >= number; i++ {
		if q.lanes[i].number == number {
			return q.lanes[i]
		}
	}
	l := &lane{number: number}
	q.lanes = slices.Insert(slices.Clone(q.lanes), i, l)
	return l
}

func laneNumber(s *settings.Queue, m *Message) uint8 {
	switch {
	case s.MaxPriority > 0 && m.HasPriority:
		return min(m.Priority, s.MaxPriority)
	case s.MaxPriority > 0 && s.JMSPriorities:
		return min(defaultPriority, s.MaxPriority)
	case s.JMSPriorities:
		return uint8(m.JMSPriority())
	}
	return 0
}

// load gives an entry its message.
func (q *queue) load(e *entry, m *Message) {
	e.msg = m
	q.usage.messages += m.cost()
	if e.loose() {
		q.usage.loose += m.cost()
	}
}

// unload drops an entry's message, if the store has it.
func (q *queue) unload(e *entry) {
	if e.msg != nil && !e.loose() {
		q.usage.messages -= e.msg.cost()
		e.msg = nil
	}
}

// countReady adds n messages of so many bytes in all to the ready ones.
func (q *queue) countReady(l *lane, n, bytes int64) {
	l.ready += n
	q.ready += n
	q.readyBytes += bytes
}

// take claims a ready or waiting entry. Its taker must in the end remove it,
// or put it back.
func (q *queue) take(l *lane, e *entry) {
	if e.state == stateReady {
		q.countReady(l, -1, -int64(e.ref.Size))
	} else {
		q.countWaiting(e, -1)
	}
	e.state = stateTaken
}

// makeReady puts a taken entry back in its old place.
func (q *queue) makeReady(e *entry) {
	l := q.lane(e.ref.Lane)
	e.state = stateReady
	q.countReady(l, 1, int64(e.ref.Size))
	q.releaseGroup(e)
	l.rewind(e.position())
}

// remove takes a taken entry out of the queue, and out of the store with u.
func (q *queue) remove(u *unit, e *entry) {
	q.releaseGroup(e)
	l := q.lane(e.ref.Lane)
	if !e.loose() {
		u.batch.Remove(q.store, e.ref)
		if e.ref.Seq >= l.frontier {
			// A read could find it until the batch completes.
			u.leaving = append(u.leaving, queued{q, e})
			return
		}
	}
	q.forget(l, e)
}

func (q *queue) forget(l *lane, e *entry) {
	if e.msg != nil && e.loose() {
		q.usage.loose -= e.msg.cost()
		q.usage.messages -= e.msg.cost()
		e.msg = nil
	}
	q.unload(e)
	e.state = stateGone
	l.gone++
}

// close empties a queue that is being deleted, and says how many messages were
// ready. Deliveries that are still unacked come back to nothing.
func (q *queue) close() int64 {
	ready := q.ready
	q.deleted.Store(true)
	q.countDrop(DropQueueDeleted, q.ready+q.unacked+q.waitingCount+q.delayed.count+q.stuck.count)
	if len(q.consumers) > 0 {
		q.broker.memory.consuming.Add(-1)
	}
	for _, k := range slices.Concat(q.consumers, q.browsers) {
		k.end(QueueDeleted)
	}
	q.broker.totals.retire(q.counts.Flow)
	q.timer.clear()
	q.lanes, q.consumers, q.browsers, q.scanners, q.waiting, q.doomed = nil, nil, nil, nil, nil, nil
	q.hungry, q.groups, q.usage = consumerList{}, groups{}, usage{}
	q.ready, q.onDisk = 0, 0
	q.account()
	return ready
}
