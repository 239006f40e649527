package queue

import (
	"container/heap"
	"slices"

	"github.com/cairnmq/cairn/persist"
)

const (
	// A failed message waits out its delay in its place. Past shelveWaiting such
	// messages, further ones wait where the owner stores delayed messages, its
	// shelf, and come back at the end of the queue. Those of a group cannot, since
	// they must keep their order, nor can last values, which would then replace newer
	// ones. So at maxWaiting the queue stops delivering.
	shelveWaiting = 16 << 10
	maxWaiting    = 256 << 10
)

// Outcome is what became of a delivery. A prepared transaction stores the numbers,
// so new ones go at the end.
type Outcome uint8

// The outcomes.
const (
	Accepted        Outcome = iota // it leaves the queue
	Failed                         // it uses up a delivery, perhaps the last
	FailedAmongMany                // it uses one up but never the last: its consumer was lost with several
	Rejected                       // it is not to be delivered again
	Released                       // it may have been seen, and uses up no delivery
	Unseen                         // nobody has seen it
	// Received is no settlement, and its owner does not give it to Queue.Settle: the delivery stays unsettled,
	// and stops counting against the prefetch.
	Received
	// Retried is none either: the client has failed on the delivery, and tries it again by itself.
	Retried
	GivenUp // the client has stopped trying: Failed if the queue has a delivery limit, else Rejected
	Expired // the client has found it expired
)

// Refund gives a consumer back the credit of a delivery that has ended. Received
// says that CountReceived has done so already. The caller wakes the consumer.
func (k *Consumer) Refund(received bool) {
	if k.credit.unsettled--; received {
		k.credit.received--
	}
	k.alone = false
}

// Readopt undoes a Refund, for a delivery that then counts as received.
func (k *Consumer) Readopt() {
	k.credit.unsettled++
	k.credit.received++
}

// CountReceived changes by n how many of a consumer's unsettled deliveries do not
// count against its prefetch. The caller wakes the consumer.
func (k *Consumer) CountReceived(n int) { k.credit.received += n }

// Action is what the owner of a queue has to do after a settlement.
type Action uint8

// The actions. Those that end in a call make it once their write has completed.
const (
	// ActRemove asks for Remove.
	ActRemove Action = iota
	// ActReturn stores the Mark, if that is set, and calls Return and then Hold(-1).
	// Settle has done the Hold(+1), so that no later message passes this one.
	ActReturn
	// ActWait stores the Mark, and calls Wait with its NotBefore.
	ActWait
	// ActShelve moves the message to the delayed shelf, until the Mark's NotBefore.
	ActShelve
	// ActDrop moves the message to where those with this Reason go.
	ActDrop
)

// Verdict is a queue's answer to a settlement.
type Verdict struct {
	Action Action
	Mark   persist.Mark
	Reason DropReason
}

// Settle ends a delivery. ErrorName is what the consumer gave as the cause of a
// failure, and random is drawn from [0, 1).
func (q *Queue) Settle(e *Entry, outcome Outcome, errorName string, random func() float64) Verdict {
	q.unacked--
	switch outcome {
	case Accepted:
		q.counts.Acked, q.counts.FailuresSinceAck = q.counts.Acked+1, 0
		return Verdict{Action: ActRemove}
	case Unseen:
		q.holds, q.returning = q.holds+1, q.returning+1
		return Verdict{Action: ActReturn}
	case Released:
		e.seen = true
		return q.returnMarked(e)
	case Expired:
		return q.dropFailed(e, DropExpired)
	}
	reason, drops := q.WouldDrop(e, outcome, errorName)
	e.seen = true
	e.Failures++
	if q.counts.FailuresSinceAck++; drops {
		return q.dropFailed(e, reason)
	}
	delay := q.settings.Backoff(e.Failures, random())
	if delay <= 0 {
		return q.returnMarked(e)
	}
	// The clock is cut to milliseconds, and the delay is a minimum.
	mark := persist.Mark{Failures: e.Failures, Seen: true, NotBefore: q.now + delay + 1}
	if q.waiting.Count+q.waiting.coming >= shelveWaiting && e.Group == 0 && q.settings.LastValueKey == "" && !e.replaced {
		return Verdict{Action: ActShelve, Mark: mark}
	}
	q.markOut(e, true)
	q.waiting.coming++
	return Verdict{Action: ActWait, Mark: mark}
}

// WouldDrop says whether settling a delivery so would take it out of the queue unacked, and why.
func (q *Queue) WouldDrop(e *Entry, outcome Outcome, errorName string) (reason DropReason, drops bool) {
	switch {
	case outcome == Accepted, outcome == Unseen, outcome == Released:
		return 0, false
	case outcome == Expired:
		return DropExpired, true
	case outcome == Rejected, outcome == GivenUp && q.settings.MaxDeliveries == 0, errorName != "" && q.settings.StopsOn(errorName):
		return DropRejected, true
	case (outcome == Failed || outcome == GivenUp) && q.usesUpDeliveries(e.Failures+1):
		return DropDeliveryLimit, true
	}
	return DropExpired, q.expired(e)
}

func (q *Queue) returnMarked(e *Entry) Verdict {
	q.holds, q.returning = q.holds+1, q.returning+1
	return Verdict{Action: ActReturn, Mark: persist.Mark{Failures: e.Failures, Seen: true}}
}

func (q *Queue) dropFailed(e *Entry, reason DropReason) Verdict {
	q.CountDrop(reason, 1)
	q.markBack(e)
	return Verdict{Action: ActDrop, Reason: reason}
}

// Return follows ActReturn: the message is ready again, in its old place.
func (q *Queue) Return(e *Entry) {
	q.returning--
	q.makeReady(q.lane(e.Ref.Lane), e)
	// As in RabbitMQ, a return meets the length limit before any consumer.
	q.overflowing = q.overflowing || q.overLimit()
}

// Wait follows ActWait: the message is ready again at that time, in its old place.
func (q *Queue) Wait(e *Entry, until int64) {
	if q.waiting.coming--; e.replaced {
		q.dropReplaced(e)
	} else {
		q.wait(e, until)
	}
}

// wait holds a taken entry back until a time, or until it expires.
func (q *Queue) wait(e *Entry, until int64) {
	e.state = Waiting
	q.waiting.Add(+1, e.Ref.Size)
	q.markOut(e, true)
	heap.Push(&q.waiting.byTime, waiter{e, min(until, q.deadline(e))})
}

func (q *Queue) releaseWaiting() {
	for q.waiting.weed(); q.waiting.next() <= q.now && q.steps > 0; q.steps-- {
		e := q.waiting.byTime[0].entry
		if heap.Pop(&q.waiting.byTime); e.state == Waiting {
			q.waiting.Add(-1, e.Ref.Size)
			q.makeReady(q.lane(e.Ref.Lane), e)
		}
	}
}

// waitList is the messages that wait for their redelivery.
type waitList struct {
	Amount
	coming int64    // between Settle and Wait
	byTime waitHeap // it may hold entries that have been purged or have expired
}

type waiter struct {
	entry *Entry
	until int64
}

func (w *waitList) next() int64 {
	if len(w.byTime) == 0 {
		return never
	}
	return w.byTime[0].until
}

func (w *waitList) weed() {
	if int64(len(w.byTime)) > 2*w.Count+shelveWaiting {
		w.byTime = slices.DeleteFunc(w.byTime, func(w waiter) bool { return w.entry.state != Waiting })
		heap.Init(&w.byTime)
	}
}

type waitHeap []waiter

func (h waitHeap) Len() int           { return len(h) }
func (h waitHeap) Less(i, j int) bool { return h[i].until < h[j].until }
func (h waitHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *waitHeap) Push(x any)        { *h = append(*h, x.(waiter)) }
func (h *waitHeap) Pop() any          { return popLast(h) }
