package queue

import (
	"container/heap"

	"github.com/cairnmq/cairn/core/message"
)

// dispatch hands ready messages to consumers, and then applies the length limit
// to the rest.
func (q *Queue) dispatch() {
	// During a Hold the length limit waits too, if a consumer could take the excess.
	if q.holds > 0 && q.listed > 0 {
		return
	}
	// What was already due to be dropped is not delivered.
	if q.overflowing && !q.dropOverflow() {
		return
	}
	for {
		q.serve()
		// A message is not dropped because the disk kept a willing consumer waiting.
		ready, behind := q.ready.Count, q.behindReads > 0 || q.steps <= 0 || q.awaitsInbox()
		q.overflowing = (!behind || ready > q.settings.MaxLength+readStepMessages) && !q.dropOverflow()
		if q.overflowing || q.ready.Count == ready {
			return
		}
	}
}

// serve gives each consumer in turn its next message, or its place to wait.
func (q *Queue) serve() {
	q.wakeStalled()
	for len(q.turns) > 0 && q.ready.Count > 0 && q.steps > 0 && q.waiting.Count < maxWaiting {
		k := q.turns[0]
		if !q.hasRoom(k) {
			q.passOver(k)
			continue
		}
		switch found := q.pick(k); {
		case found.entry != nil:
			q.serveWith(k, found)
		case found.window != nil:
			q.moveConsumer(k, behindRead)
			if found.window.waiters = append(found.window.waiters, k); found.window.parked != nil {
				q.wakeOne(k.feed) // the others need not wait for this group
			}
		case found.behindDrops:
			q.moveConsumer(k, behindDrops)
		case q.steps > 0:
			q.moveConsumer(k, idle)
		}
	}
}

func (q *Queue) serveWith(k *Consumer, found choice) {
	switch {
	case !q.mayTake(k, found.entry):
		q.moveConsumer(k, behindProbation)
	case !q.deliver(k, found):
		q.moveConsumer(k, unlisted)
	default:
		if k.turn = q.nextTurn(); len(q.turns) > 1 {
			heap.Fix(&q.turns, k.index)
		}
		if k.alone {
			q.wakeStalled() // they may have stopped at this message
		}
	}
	q.wakeOne(k.feed)
}

// choice is a consumer's next message and the window that has it. Without an
// entry, the window is the one whose read the consumer has to wait for. With
// neither, there is no message, unless the steps have run out or behindDrops is set.
type choice struct {
	entry       *Entry
	window      *window
	behindDrops bool
}

func (q *Queue) pick(k *Consumer) choice {
	for _, l := range q.lanes {
		if l.ready == 0 {
			continue
		}
		if found := q.pickIn(l, k); found != (choice{}) || q.steps <= 0 {
			return found
		}
	}
	return choice{}
}

func (q *Queue) pickIn(l *lane, k *Consumer) choice {
	own := k.feed.window(l)
	for ; q.steps > 0; q.steps-- {
		w := own
		if own.parking != nil {
			w = q.earliest(own, k)
		}
		e, at := w.head()
		if k.feed.selector != nil {
			if _, unclassified := l.inbox.head(); unclassified != nowhere && !at.Before(unclassified) {
				return choice{window: &l.inbox}
			}
		}
		switch {
		case at == nowhere:
			return choice{}
		case e != nil && q.expired(e):
			if !q.dropSoon(l, e, DropExpired) {
				return choice{behindDrops: true}
			}
		case e != nil && e.Group != 0 && w == own && !q.groups.isOpen(e.Group, k):
			q.park(w, e)
		case e == nil || e.msg == nil:
			q.reads.request(w, true)
			return choice{window: w}
		case e.seen && !q.subject.Matches(k.feed.selector, e.msg, e.Failures, e.seen):
			w.pop() // it matched before its delivery count rose
			q.evictIfUnused(l, e)
		default:
			q.steps--
			return choice{entry: e, window: w}
		}
	}
	return choice{}
}

// earliest gives the window with k's next message: its feed's own, or that of a
// parked group which is open to k.
func (q *Queue) earliest(own *window, k *Consumer) *window {
	w := own
	_, at := own.head()
	for _, h := range [...]*parkedHeap{&own.parking.unowned, k.parkedIn(own.lane)} {
		if p := q.firstParked(h); p != nil && p.at.Before(at) {
			w, at = &p.window, p.at
		}
	}
	return w
}

// onProbation says whether e has used up its deliveries, and is still here only
// because it was lost together with others. It gets one more, alone.
func (q *Queue) onProbation(e *Entry) bool { return q.usesUpDeliveries(e.Failures) }

func (q *Queue) usesUpDeliveries(failures uint32) bool {
	return q.settings.MaxDeliveries > 0 && failures >= q.settings.MaxDeliveries
}

func (q *Queue) mayTake(k *Consumer, e *Entry) bool {
	return k.credit.unsettled == 0 || !q.onProbation(e)
}

// deliver is false if k's outlet has no room after all.
func (q *Queue) deliver(k *Consumer, found choice) bool {
	e, m := found.entry, found.entry.msg
	if !q.offerDelivery(k, e, m, e.Failures, e.seen, q.ready.Count-1) {
		return false
	}
	found.window.pop()
	q.take(found.window.lane, e)
	q.memory.unload(e)
	q.unacked++
	k.alone = q.onProbation(e)
	if e.Group != 0 {
		q.deliverToGroup(k, e, m.ClosesGroup())
	}
	q.memory.cold = false
	q.counts.Delivered++
	if e.seen {
		q.counts.Redelivered++
	}
	return true
}

func (q *Queue) offerDelivery(k *Consumer, e *Entry, m *message.Message, failures uint32, seen bool, remaining int64) bool {
	d := &q.offered
	d.Entry, d.Message, d.Failures, d.Redelivered, d.Remaining = e, m, failures, seen, remaining
	d.FirstInGroup = e.Group != 0 && q.groups.isUnowned(e.Group)
	taken := k.spec.Outlet.Offer(d)
	if d.Entry, d.Message = nil, nil; taken {
		k.credit.spend()
	}
	return taken
}

// Fetch is one try to give a fetcher the first message that it may have. If it has
// to wait, the queue has work for its owner to do first.
func (q *Queue) Fetch(k *Consumer) (found, wait bool) {
	q.steps, k.feed = stepsPerAdvance, &q.feeds.plain
	if q.releaseWaiting(); !q.dropOverflow() {
		return false, true
	}
	if q.waiting.Count >= maxWaiting {
		return false, false
	}
	next := q.pick(k)
	if next.entry == nil {
		return false, next != choice{} || q.steps <= 0
	}
	return !k.alone && q.mayTake(k, next.entry) && q.deliver(k, next), false
}

// FreeCredit calls visit for the consumers without a selector that would take the
// messages of an empty queue now, with how many each would.
func (q *Queue) FreeCredit(visit func(k *Consumer, credit int64)) {
	if q.ready.Count > 0 {
		return
	}
	for k := range q.Consumers() {
		if c := &k.credit; k.place != unlisted && k.feed.selector == nil && q.hasRoom(k) {
			free := int64(never)
			if c.prefetch > 0 {
				free = int64(c.prefetch - c.unsettled + c.received)
			}
			if c.byGrant {
				free = min(free, c.granted)
			}
			visit(k, free)
		}
	}
}
