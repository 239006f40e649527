package core

import "slices"

// sharedCredit is the one credit of a wildcard consumer's members. Nobody may lock two queues,
// so it is kept in the outbox, which refuses a member's delivery when there is none.
//
// A refused member joins a line. When there is room again the connection's writer gives them
// turns, in order, and while any is waiting no other may pass. So a deep queue does not
// starve the rest, and an ack costs the same however many queues there are.
type sharedCredit struct {
	prefetch int // 0 is no bound
	busy     int // deliveries that count against it
	paused   bool
	// With GrantsCredit: how many more it may have, and what deliveries and drains have used.
	granted, used int64

	line []*Consumer
	turn *Consumer // it has left the line, and is being offered its messages

	// draining has the members that may have more for a drain. It is nil if there is no drain.
	draining map[*Consumer]struct{}
}

// These are for the head's methods of the same names.

func (w *wildcard) setPrefetch(n int) {
	w.adjust(func() { w.head.spec.Prefetch, w.prefetch = n, w.head.bound(n) })
	for _, k := range w.head.parts() {
		k.queue.locked(func() { k.spec.Prefetch = n }) // which operators see
	}
}

func (w *wildcard) setCredit(n int64) { w.adjust(func() { w.grant(n) }) }

func (w *wildcard) grantUpTo(total int64) { w.adjust(func() { w.grant(max(total, 0) - w.used) }) }

func (w *wildcard) pause(paused bool) { w.adjust(func() { w.paused = paused }) }

func (w *wildcard) drain() {
	var members []*Consumer
	w.adjust(func() {
		w.draining = make(map[*Consumer]struct{}, len(w.members))
		for _, k := range w.members {
			w.draining[k], members = struct{}{}, append(members, k)
		}
	})
	for _, k := range members {
		k.change(k.queue.state.Drain)
	}
}

// refund gives back the room that a settlement frees.
func (w *wildcard) refund(s *settlement) {
	w.adjust(func() {
		if !s.wasReceived {
			w.busy--
		} else if s.outcome == Received {
			w.busy++
		}
		if s.neverSent && w.head.spec.GrantsCredit {
			w.used--
			w.grant(w.granted + 1)
		}
	})
}

// adjust changes the credit, and acts on what follows from that.
func (w *wildcard) adjust(change func()) {
	w.head.outbox.locked(func() {
		change()
		w.finishDrain()
		w.callWriter()
	})
}

// serveWildcards is the writer's. It gives the heads among the blocked consumers their turns,
// and returns the others.
func serveWildcards(blocked []*Consumer) []*Consumer {
	return slices.DeleteFunc(blocked, func(head *Consumer) bool {
		if !head.isHead() {
			return false
		}
		for k := head.wildcard.nextTurn(); k != nil; k = head.wildcard.nextTurn() {
			k.change(k.queue.state.Wake)
		}
		return true
	})
}

func (w *wildcard) nextTurn() *Consumer {
	o := w.head.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if w.turn = nil; len(w.line) == 0 || !w.hasRoom() {
		w.callWriter()
		return nil
	}
	w.turn, w.line[0] = w.line[0], nil
	w.line, w.turn.blocked = w.line[1:], false
	return w.turn
}

// The rest need outbox.mu.

func (w *wildcard) grant(n int64) { w.granted = min(max(n, 0), never/2) }

func (w *wildcard) hasCredit() bool {
	return !w.paused && (w.prefetch == 0 || w.busy < w.prefetch) && (w.granted > 0 || !w.head.spec.GrantsCredit)
}

func (w *wildcard) hasRoom() bool {
	s := w.head.session
	return w.hasCredit() && !s.isPaused() && !w.head.outbox.isFull() && !s.turnsAway()
}

// admits says whether a member may have a delivery now, and otherwise puts it in line.
func (w *wildcard) admits(k *Consumer) bool {
	if (len(w.line) == 0 || w.turn == k) && w.hasRoom() {
		return true
	}
	if !k.blocked {
		k.blocked, w.line = true, append(w.line, k)
	}
	w.callWriter()
	return false
}

// spend follows a member's delivery into the outbox.
func (w *wildcard) spend() {
	if w.busy++; w.head.spec.GrantsCredit {
		w.granted, w.used = w.granted-1, w.used+1
	}
	w.finishDrain()
}

// callWriter sees to it that the line moves as soon as it can. Without credit it waits for adjust.
func (w *wildcard) callWriter() {
	head, o := w.head, w.head.outbox
	switch {
	case len(w.line) == 0 || w.stopped || !w.hasCredit():
	case head.session.isPaused():
		head.session.setAside(head)
	default:
		if o.block(head); w.hasRoom() && !o.nudged {
			o.nudged = true
			o.wake.Signal()
		}
	}
}

// memberDrained notes that a member has nothing more for now. That may be its answer to an
// earlier drain, which ran out of credit first, and is just as true for this one.
func (w *wildcard) memberDrained(k *Consumer) {
	delete(w.draining, k)
	w.finishDrain()
}

func (w *wildcard) finishDrain() {
	if w.draining == nil || len(w.draining) > 0 && w.hasCredit() {
		return
	}
	w.head.outbox.add(output{kind: outDrained, consumer: w.head, count: w.granted})
	w.draining, w.granted, w.used = nil, 0, min(w.used+w.granted, never/2)
}
