package queue

import "container/heap"

// place is where a consumer waits for its next message.
//
// A consumer that has found nothing sleeps in its feed, and costs nothing until
// that feed gets a message. Only the feed's first sleeper is woken then. Whenever
// a consumer is served or passed over, it wakes the next.
type place uint8

const (
	unlisted        place = iota // it has no room; Wake lists it again
	inTurn                       // in Queue.turns
	idle                         // in its feed's heap
	behindRead                   // among a window's waiters
	behindDrops                  // in Queue.stalled, until the owner has taken the drops
	behindProbation              // in Queue.stalled, until another consumer has the message
)

// Wake notes that a consumer may have room again.
func (q *Queue) Wake(k *Consumer) {
	switch {
	case !k.started || q.closed:
	case k.sourced != nil:
		q.wakeSourced(k)
	case k.browser != nil:
		q.wakeBrowser(k)
	case k.place == unlisted:
		k.turn = q.nextTurn()
		q.wake(k)
	case k.place == idle && k.draining:
		q.wake(k)
	}
}

func (q *Queue) nextTurn() uint64 {
	q.lastTurn++
	return q.lastTurn
}

// wake has a consumer look for a message, at its old turn.
func (q *Queue) wake(k *Consumer) { q.moveConsumer(k, inTurn) }

// wakeOne wakes the first of a feed's idle consumers.
func (q *Queue) wakeOne(f *feed) {
	if len(f.idle) > 0 {
		q.wake(f.idle[0])
	}
}

// passOver takes a consumer that cannot have a message out of its place.
func (q *Queue) passOver(k *Consumer) {
	if k.place != unlisted {
		q.moveConsumer(k, unlisted)
		q.wakeOne(k.feed)
	}
}

func (q *Queue) wakeWaiters(w *window) {
	for _, k := range w.waiters {
		if k.place == behindRead {
			q.wake(k)
		}
	}
	w.waiters = nil
}

func (q *Queue) wakeStalled() {
	for _, k := range q.stalled {
		if k.place == behindDrops || k.place == behindProbation {
			q.wake(k)
		}
	}
	q.stalled = nil
}

// moveConsumer keeps the heaps and the counts. The lists of waiters and of stalled
// consumers are not searched: their readers skip a consumer that has moved on.
func (q *Queue) moveConsumer(k *Consumer, to place) {
	switch k.place {
	case unlisted:
		k.feed.listed++
		q.listed++
	case inTurn:
		heap.Remove(&q.turns, k.index)
	case idle:
		heap.Remove(&k.feed.idle, k.index)
	case behindRead:
		q.behindReads--
	}
	switch k.place = to; to {
	case unlisted:
		k.feed.listed--
		q.listed--
	case inTurn:
		heap.Push(&q.turns, k)
	case idle:
		heap.Push(&k.feed.idle, k)
	case behindRead:
		q.behindReads++
	default:
		q.stalled = append(q.stalled, k)
	}
}

// turnHeap has first the consumer of the highest priority that has waited longest.
type turnHeap []*Consumer

func (h turnHeap) Len() int { return len(h) }

func (h turnHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.spec.Priority > b.spec.Priority || a.spec.Priority == b.spec.Priority && a.turn < b.turn
}

func (h turnHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *turnHeap) Push(x any) {
	k := x.(*Consumer)
	k.index, *h = len(*h), append(*h, k)
}

func (h *turnHeap) Pop() any { return popLast(h) }
