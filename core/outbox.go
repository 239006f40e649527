package core

import (
	"slices"
	"sync"

	"github.com/cairnmq/cairn/core/queue"
)

const (
	// outboxBytes bounds the deliveries that wait for a connection's writer,
	// which may hold as much again.
	outboxBytes    = 256 << 10
	deliveryWeight = 64
)

type outputKind uint8

const (
	outDelivery outputKind = iota
	outReply
	outEnd
	outDrained
	outPostponed // a delivery that its Sink has taken over
	outSettled   // a delivery that could not be encoded
)

// output is one thing to write.
type output struct {
	consumer *Consumer
	entry    *queue.Entry
	msg      *Message
	tag      uint64
	// count is the ready messages behind a delivery, the credit that a drain has left,
	// or how many replies come in a row.
	count int64
	// mark is where a delivery that has been written ends on the wire.
	mark         int64
	failures     uint32
	seen         bool
	firstInGroup bool
	kind         outputKind
	why          EndReason
}

// outputs is what the writer takes in one go.
type outputs struct {
	items      []output
	replies    []Reply // in the order of their items
	bytes      int64   // of the deliveries
	replyBytes int
}

var outputsPool = sync.Pool{New: func() any { return new(outputs) }}

func (o *outputs) recycle() {
	clear(o.items)
	clear(o.replies)
	*o = outputs{items: o.items[:0], replies: o.replies[:0]}
	outputsPool.Put(o)
}

// outbox joins queues and the reader to a connection's writer. Its lock also
// guards the sessions' unsettled deliveries, which the writer adds to.
type outbox struct {
	mu      sync.Mutex
	wake    sync.Cond
	pending *outputs
	blocked []*Consumer // they were refused, and are to be offered again
	nudged  bool        // a session has room again
	paused  bool        // see Client.Pause
	closed  bool        // nothing more will come
	broken  bool        // nothing more can be written
}

func (o *outbox) locked(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
}

// fill gives the outputs to append to, and wakes the writer.
func (o *outbox) fill() *outputs {
	if o.pending == nil {
		o.pending, _ = outputsPool.Get().(*outputs)
		o.wake.Signal()
	}
	return o.pending
}

// offer queues a delivery, unless the connection or the session is full.
func (o *outbox) offer(k *Consumer, d *queue.Delivery) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.broken || k.wildcard != nil && !k.wildcard.admits(k) {
		return false
	}
	if !k.fetches && k.session.isPaused() {
		k.session.setAside(k)
		return false
	}
	if !k.fetches && k.wildcard == nil && (o.isFull() || k.session.turnsAway()) {
		o.block(k)
		return false
	}
	if k.shares() {
		k.session.inFlight.Add(1)
	}
	p := o.fill()
	p.items = append(p.items, output{})
	item := &p.items[len(p.items)-1]
	item.consumer, item.entry, item.msg, item.failures, item.seen, item.count = k, d.Entry, d.Message, d.Failures, d.Redelivered, d.Remaining
	item.firstInGroup = d.FirstInGroup
	p.bytes += d.Message.Size() + deliveryWeight
	if k.wildcard != nil {
		k.wildcard.spend()
	}
	return true
}

// isFull needs the lock.
func (o *outbox) isFull() bool { return o.pending != nil && o.pending.bytes >= outboxBytes }

// block has the writer offer k its messages again. The caller holds the lock.
func (o *outbox) block(k *Consumer) {
	if !k.blocked {
		k.blocked = true
		o.blocked = append(o.blocked, k)
	}
}

func (o *outbox) send(bytes int, replies ...Reply) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.broken || o.closed {
		return
	}
	p := o.fill()
	p.replies, p.replyBytes = append(p.replies, replies...), p.replyBytes+bytes
	if last := len(p.items) - 1; last < 0 || p.items[last].kind != outReply {
		p.items = append(p.items, output{kind: outReply})
	}
	p.items[len(p.items)-1].count += int64(len(replies))
}

// push queues what is neither a delivery nor a reply. It counts as a reply while it is
// unread, since a client can ask for any number of drains.
func (o *outbox) push(item output) { o.locked(func() { o.add(item) }) }

// add is push for a caller that holds the lock.
func (o *outbox) add(item output) {
	if !o.broken && !o.closed {
		p := o.fill()
		p.items, p.replyBytes = append(p.items, item), p.replyBytes+deliveryWeight
	}
}

func (o *outbox) unreadReplies() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pending == nil {
		return 0
	}
	return o.pending.replyBytes
}

func (o *outbox) hasRoom() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.isFull()
}

// nudge has the writer offer the blocked consumers again.
func (o *outbox) nudge() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.blocked) > 0 && !o.nudged {
		o.nudged = true
		o.wake.Signal()
	}
}

// drained gives the consumers for which the answer to a drain is still to be
// written. The caller holds the lock.
func (o *outbox) drained() map[*Consumer]bool {
	consumers := map[*Consumer]bool{}
	if o.pending != nil {
		for i := range o.pending.items {
			if item := &o.pending.items[i]; item.kind == outDrained {
				consumers[item.consumer] = true
			}
		}
	}
	return consumers
}

// takeBack takes back what the writer has not taken for the chosen consumers.
// The caller holds the lock.
func (o *outbox) takeBack(u *unit, chosen func(*Consumer) bool) {
	p := o.pending
	if p == nil {
		return
	}
	p.items = slices.DeleteFunc(p.items, func(item output) bool {
		if item.kind == outReply || !chosen(item.consumer) {
			return false
		}
		if item.kind == outDelivery {
			p.bytes -= item.msg.Size() + deliveryWeight
			u.settlements = append(u.settlements, settlement{consumer: item.consumer, entry: item.entry, outcome: Unseen, neverSent: true})
		}
		return true
	})
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.wake.Signal()
}
