package core

import (
	"container/heap"
	"math/rand/v2"
	"slices"

	"github.com/cairnmq/cairn/persist"
)

const (
	// A failed message waits out its delay in its place. Past shelveWaiting
	// such messages, further ones wait on the shelf instead and come back at
	// the end of the queue. Those of a group cannot, since they must keep
	// their order, so at maxWaiting the queue stops delivering.
	shelveWaiting = 16 << 10
	maxWaiting    = 64 << 10
)

// verdict is what became of a delivery. A prepared transaction stores the
// numbers, so new ones go at the end.
type verdict uint8

const (
	acked        verdict = iota
	failed               // it counts, and may be the last
	failedAmong          // it counts, but its consumer was lost with others unacked
	rejected             // it is not to be delivered again
	interrupted          // it may have been seen, through no fault of its own
	neverWritten         // nobody has seen it
	handedOver           // a prepared transaction holds it now
	slotFreed            // it is still unacked, and no longer counts against the prefetch
	slotRetaken          // it counts again
)

// settlement is a verdict on its way to the queue.
type settlement struct {
	consumer  *Consumer
	entry     *entry
	errorName string
	verdict   verdict
	slotFree  bool
	inTx      bool // a commit has made it
}

// queued is an entry with its queue.
type queued struct {
	queue *queue
	entry *entry
}

// settle applies a verdict. The queue is locked.
func (q *queue) settle(u *unit, s *settlement) {
	k, e := s.consumer, s.entry
	if k.release(u, s) || k.browse != nil || s.verdict == handedOver || q.deleted.Load() {
		return
	}
	if k.spec.Bridge != "" && (s.verdict == failed || s.verdict == failedAmong) {
		s.verdict = interrupted
	}
	q.unacked--
	switch s.verdict {
	case acked:
		q.counts.Acked++
		q.remove(u, e)
		if e.ref.Durable && k.spec.Ack == AckDupsOK {
			u.unsynced = true
		} else if e.ref.Durable {
			u.batch.Sync = true
		}
	case neverWritten:
		q.sendBack(u, e)
	case interrupted:
		e.seen = true
		q.mark(u, e, 0)
		q.sendBack(u, e)
	default:
		q.fail(u, s)
	}
}

func (q *queue) fail(u *unit, s *settlement) {
	e, policy := s.entry, q.settings()
	e.seen = true
	e.failures++
	mv := move{queued: queued{q, e}, msg: e.msg, errorName: s.errorName, inTx: s.inTx}
	switch {
	case s.verdict == rejected || s.errorName != "" && policy.StopsOn(s.errorName):
		mv.reason, mv.fallback = DropRejected, s.consumer.spec.FallbackErrorQueue
	case s.verdict == failed && onProbation(policy, e):
		mv.reason = DropDeliveryLimit
	case q.expired(e):
		mv.reason = DropExpired
	default:
		if delay := policy.Backoff(e.failures, rand.Float64()); delay > 0 {
			// The clock is cut to milliseconds, and the delay is a minimum.
			q.delayRedelivery(u, mv, q.now+delay+1)
		} else {
			q.mark(u, e, 0)
			q.sendBack(u, e)
		}
		return
	}
	q.countDrop(mv.reason, 1)
	q.releaseGroup(e)
	u.moves = append(u.moves, mv)
}

func (q *queue) mark(u *unit, e *entry, notBefore int64) {
	if !e.loose() {
		u.batch.Mark(q.store, e.ref, persist.Mark{Failures: e.failures, Seen: true, NotBefore: notBefore})
		u.batch.Sync = u.batch.Sync || e.ref.Durable
	}
}

// sendBack returns a taken entry to its place once u has completed.
func (q *queue) sendBack(u *unit, e *entry) {
	q.paused++
	u.returns = append(u.returns, queued{q, e})
}

func (q *queue) delayRedelivery(u *unit, mv move, until int64) {
	e := mv.entry
	if q.waitingCount+int64(len(u.waits)) >= shelveWaiting && e.group == 0 {
		mv.retryAt = until
		u.moves = append(u.moves, mv)
		return
	}
	q.holdGroup(e)
	q.mark(u, e, until)
	u.waits = append(u.waits, waiter{mv.queued, until})
}

// waiter is an entry that waits for its redelivery.
type waiter struct {
	queued
	until int64
}

// wait holds an entry back until a time, or until it expires.
func (q *queue) wait(e *entry, until int64) {
	e.state = stateWaiting
	q.countWaiting(e, +1)
	q.holdGroup(e)
	heap.Push(&q.waiting, waiter{queued{q, e}, min(until, q.deadline(e))})
}

func (q *queue) countWaiting(e *entry, n int64) {
	q.waitingCount += n
	q.waitingBytes += n * int64(e.ref.Size)
}

func (q *queue) releaseWaiting() {
	if int64(len(q.waiting)) > 2*q.waitingCount+shelveWaiting {
		q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return w.entry.state != stateWaiting })
		heap.Init(&q.waiting)
	}
	for q.waiting.next() <= q.now {
		w := q.waiting[0]
		heap.Pop(&q.waiting)
		if e := w.entry; e.state == stateWaiting {
			q.countWaiting(e, -1)
			q.makeReady(e)
			if q.expired(e) {
				q.condemn(q.lane(e.ref.Lane), e, DropExpired)
			}
		}
	}
}

// waitingHeap has the earliest first. It may hold entries that have left.
type waitingHeap []waiter

func (h waitingHeap) next() int64 {
	if len(h) == 0 {
		return never
	}
	return h[0].until
}

func (h waitingHeap) Len() int           { return len(h) }
func (h waitingHeap) Less(i, j int) bool { return h[i].until < h[j].until }
func (h waitingHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

func (h *waitingHeap) Push(x any) {
	if w, ok := x.(waiter); ok {
		*h = append(*h, w)
	}
}

func (h *waitingHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last] = waiter{}
	*h = (*h)[:last]
	return nil
}
