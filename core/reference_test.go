package core

import (
	"cmp"
	"slices"
)

// reference is a queue written for plainness: one list, searched from the
// start every time.
type reference struct {
	rules    rules
	now      int64
	messages []*refMessage
	arrivals int
	ids      map[string]int64
	owners   map[string]*refConsumer
	dead     []int // what the error queue should hold
	returned bool  // a failed message has just come back
}

type rules struct {
	priorities, transacted, rejectPublish bool
	maxLength, maxDeliveries              int
	ttl, redeliveryDelay                  int64
}

const refDedupWindow = 500

type refMessage struct {
	number, priority, color int
	group, id               string
	persistent              bool
	delay, lifetime         int64

	order              int
	due, notBefore     int64
	enteredAt, expires int64
	failures           int
	seen               bool
	holder             *refConsumer
	tag                uint64
}

type refConsumer struct {
	color, prefetch int // color 0 takes all
	fetches         bool
}

func (r *reference) where(keep func(*refMessage) bool) []*refMessage {
	return slices.DeleteFunc(slices.Clone(r.messages), func(m *refMessage) bool { return !keep(m) })
}

func (r *reference) ready() []*refMessage {
	ready := r.where(func(m *refMessage) bool { return m.holder == nil && m.due == 0 && m.notBefore <= r.now })
	slices.SortFunc(ready, func(a, b *refMessage) int {
		if r.rules.priorities && a.priority != b.priority {
			return cmp.Compare(b.priority, a.priority)
		}
		return cmp.Compare(a.order, b.order)
	})
	return ready
}

func (r *reference) heldBy(k *refConsumer) []*refMessage {
	return r.where(func(m *refMessage) bool { return m.holder == k })
}

func (r *reference) queued() int { return len(r.heldBy(nil)) }

func (r *reference) duplicate(m *refMessage) bool { return m.id != "" && r.ids[m.id] > r.now }

func (r *reference) hasRoom(n int) bool {
	return !r.rules.rejectPublish || r.queued()+n <= r.rules.maxLength
}

func (r *reference) add(m *refMessage) {
	if r.duplicate(m) {
		return
	}
	r.ids[m.id] = r.now + refDedupWindow
	r.messages = append(r.messages, m)
	if m.delay > 0 {
		m.due = r.now + m.delay
	} else {
		r.enter(m)
	}
}

func (r *reference) enter(m *refMessage) {
	r.arrivals++
	m.order, m.due, m.enteredAt = r.arrivals, 0, r.now
}

func (r *reference) remove(m *refMessage) {
	r.messages = slices.DeleteFunc(r.messages, func(other *refMessage) bool { return other == m })
}

func (r *reference) deadLetter(m *refMessage) {
	r.remove(m)
	if m.persistent {
		r.dead = append(r.dead, m.number)
	}
}

func (r *reference) usedUp(m *refMessage) bool {
	return r.rules.maxDeliveries > 0 && m.failures >= r.rules.maxDeliveries
}

func (r *reference) fail(m *refMessage, amongOthers bool) {
	m.failures++
	m.holder = nil
	switch {
	case r.usedUp(m) && !amongOthers:
		r.deadLetter(m)
	case r.rules.redeliveryDelay > 0:
		m.notBefore = r.now + r.rules.redeliveryDelay
	default:
		r.returned = true
	}
}

func (r *reference) leave(k *refConsumer) {
	for group, owner := range r.owners {
		if owner == k {
			delete(r.owners, group)
		}
	}
}

// applyTime lets delayed messages in and expired ones out.
func (r *reference) applyTime() {
	for _, m := range r.where(func(m *refMessage) bool { return m.due != 0 && m.due <= r.now }) {
		r.enter(m)
	}
	for _, m := range r.heldBy(nil) {
		if m.due == 0 && (m.expires != 0 && m.expires <= r.now || r.rules.ttl > 0 && m.enteredAt+r.rules.ttl <= r.now) {
			r.deadLetter(m)
		}
	}
}

func (r *reference) applyLength() {
	for !r.rules.rejectPublish && r.rules.maxLength > 0 && len(r.ready()) > r.rules.maxLength {
		r.deadLetter(r.ready()[0])
	}
}

// next is the message that k must get now, if any.
func (r *reference) next(k *refConsumer) *refMessage {
	held := r.heldBy(k)
	if len(held) >= k.prefetch || len(held) == 1 && r.usedUp(held[0]) {
		return nil
	}
	for _, m := range r.ready() {
		if k.color != 0 && m.color != k.color || m.group != "" && !r.groupOpen(m.group, k) {
			continue
		}
		if r.usedUp(m) && len(held) > 0 {
			return nil
		}
		return m
	}
	return nil
}

func (r *reference) groupOpen(group string, k *refConsumer) bool {
	busy := r.where(func(m *refMessage) bool { return m.group == group && (m.holder != nil || m.notBefore > r.now) })
	return (r.owners[group] == nil || r.owners[group] == k) && (r.rules.redeliveryDelay == 0 || len(busy) == 0)
}

func (r *reference) deliver(m *refMessage, k *refConsumer, tag uint64) {
	m.holder, m.tag, m.seen = k, tag, true
	if m.group != "" && !k.fetches {
		r.owners[m.group] = k
	}
}

func (r *reference) restart(crashed bool) {
	clear(r.owners)
	// A delayed message is as durable as its queue.
	r.messages = r.where(func(m *refMessage) bool { return m.persistent || m.due != 0 })
	for _, m := range r.messages {
		m.holder, m.seen = nil, m.seen || crashed && m.due == 0
	}
}
