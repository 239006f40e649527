package core

import (
	"cmp"
	"errors"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

// Wire is the writing side of a connection, into which its Sinks and Replies encode.
type Wire interface {
	Flush() error
	// Queued counts the bytes accepted so far, and Sent those that the socket
	// has taken.
	Queued() int64
	Sent() int64
}

// Sink encodes one consumer's deliveries into its connection's Wire. It is
// called on the writer's goroutine. An error ends the connection, and the
// message goes back to its queue without using up a delivery, unless the error
// is an *EncodeError.
type Sink interface {
	// Deliver must not keep d.
	Deliver(d *Delivery) error
	End(why EndReason) error
}

// DrainSink is the Sink of a consumer that is drained.
type DrainSink interface {
	Sink
	// Drained answers Consumer.Drain, with the credit that was left.
	Drained(unused int64) error
}

// EncodeError says that a message cannot be put into a consumer's frames. That
// delivery fails, so that the message runs out of deliveries and does not block
// its queue for ever. The connection's other deliveries do not.
type EncodeError struct{ Reason string }

func (e *EncodeError) Error() string { return e.Reason }

// EndReason is why the broker has ended a consumer.
type EndReason uint8

// The reasons.
const (
	QueueDeleted EndReason = iota
	BrowseDone
)

// Delivery is a message on its way to a consumer.
type Delivery struct {
	Message     *Message
	Tag         uint64
	Redelivered bool
	// Uncounted says that Count may leave out a delivery which an application has acted on:
	// one before a restart, or one that went back without its client's word that none had.
	Uncounted bool
	item      *output
	Count     uint32 // JMSXDeliveryCount: 1 at first
	At        int64  // about when it is written, in epoch milliseconds
	Remaining int64  // ready messages behind it
	// A bridge must tell all messages apart, copies of one too. So it sees the broker's
	// id whatever the sender has assigned, and then Move, which is set only for it.
	ToBridge     bool
	Move         message.MoveID
	FirstInGroup bool // it gives its group to this consumer
	// Queue is where it comes from, if its consumer has a wildcard. Message is then addressed to that.
	Queue string
}

// ShowsAssignedID says whether the consumer is to see the sender's id and not the broker's.
func (d *Delivery) ShowsAssignedID() bool { return d.Message.HasAssignedID() && !d.ToBridge }

// AppendID appends the JMSMessageID that the consumer is to see.
func (d *Delivery) AppendID(b []byte) []byte {
	if d.ShowsAssignedID() {
		return d.Message.AppendJMSMessageID(b)
	}
	return d.Move.AppendSuffix(d.Message.ID.Append(b))
}

// Pump is the connection's writer. It returns when the client is closed and
// all is written, or at the first error.
func (c *Client) Pump(w Wire) error {
	if !c.broker.tasks.enter() {
		return nil
	}
	defer c.broker.tasks.leave()
	defer c.returnPostponed()
	var d Delivery
	for {
		if open, err := c.pumpOnce(w, &d); !open {
			return err
		}
	}
}

func (c *Client) pumpOnce(w Wire, d *Delivery) (open bool, err error) {
	batch, blocked, open := c.takeOutputs()
	c.signalProgress()
	wakeAll(serveWildcards(blocked))
	if batch == nil {
		return open, nil
	}
	d.At = c.broker.clock.Now()
	written, err := batch.write(w, d)
	if unencodable, ok := errors.AsType[*EncodeError](err); ok {
		c.failUnencodable(&batch.items[written], unencodable.Reason)
	}
	if err = cmp.Or(err, w.Flush()); err != nil {
		c.writeFailed(batch, written, w.Sent())
		return false, err
	}
	c.settleWritten(batch)
	c.settleFlushed()
	batch.recycle()
	return true, nil
}

// takeOutputs waits for something to do. Deliveries get their tags here, so
// that tags are in the order of the wire and no tag is of a withdrawn one.
func (c *Client) takeOutputs() (batch *outputs, blocked []*Consumer, open bool) {
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.pending == nil && !o.nudged {
		if o.closed {
			return nil, nil, false
		}
		o.wake.Wait()
	}
	batch, blocked = o.pending, o.blocked
	o.pending, o.blocked, o.nudged = nil, nil, false
	for _, k := range blocked {
		k.blocked = false
	}
	if batch != nil {
		c.giveAll(batch)
	}
	return batch, blocked, true
}

func (c *Client) giveAll(batch *outputs) {
	var events *persist.Batch
	now := c.broker.clock.Now()
	for i := range batch.items {
		if item := &batch.items[i]; item.kind == outDelivery {
			if item.tag = item.consumer.session.give(item, now); item.consumer.queue.traced() {
				events = item.traceDelivery(events)
			}
		}
	}
	if events != nil && events.Weight() > 0 {
		c.broker.store.Submit(events, nil)
	}
}

// write says how many items it has put on the wire.
func (o *outputs) write(w Wire, d *Delivery) (int, error) {
	defer func() { d.Message, d.item = nil, nil }()
	replies := o.replies
	for i := range o.items {
		var err error
		switch item := &o.items[i]; item.kind {
		case outReply:
			for _, r := range replies[:item.count] {
				if err := r.Write(); err != nil {
					return i, err
				}
			}
			replies = replies[item.count:]
		case outEnd:
			err = item.consumer.spec.Sink.End(item.why)
		case outDrained:
			err = item.consumer.spec.Sink.(DrainSink).Drained(item.count)
		case outDelivery:
			item.describe(d)
			err = item.consumer.spec.Sink.Deliver(d)
			item.mark = w.Queued()
		}
		if err != nil {
			return i, err
		}
	}
	return len(o.items), nil
}

func (item *output) describe(d *Delivery) {
	k := item.consumer
	d.item = item
	d.Uncounted = item.seen && (item.msg.ID.Epoch != k.queue.broker.epoch || item.entry.At < k.queue.uncountedBefore.Load())
	d.Message, d.Tag, d.Redelivered, d.Count, d.Remaining = item.msg, item.tag, item.seen, item.failures+1, item.count
	if item.seen {
		d.Message = k.queue.remarked(d.Message)
	}
	if d.Queue = ""; k.wildcard != nil {
		d.nameQueue(k.queue.name)
	}
	if k.spec.Encoding.IsBlock() && !k.spec.AsStored {
		d.Message = d.Message.AsBlock()
	}
	if d.Move, d.ToBridge, d.FirstInGroup = 0, k.spec.Bridge != "", item.firstInGroup; d.ToBridge {
		d.Move = item.msg.Move()
	}
}

// maxUnawaitedValues is how many last values the writer acks before it waits for the store. To
// remove one takes longer than to deliver it, so the removals would otherwise pile up in memory.
const maxUnawaitedValues = 8 << 10

// settleWritten acks the auto-ack deliveries that the socket has taken.
func (c *Client) settleWritten(batch *outputs) {
	var u *unit
	for i := range batch.items {
		if item := &batch.items[i]; item.kind == outDelivery && item.consumer.spec.Ack == AckAuto {
			if u == nil {
				u = c.broker.newUnit(nil)
			}
			u.settlements = append(u.settlements, settlement{consumer: item.consumer, entry: item.entry})
			if item.consumer.queue.settings().LastValueKey != "" {
				c.unawaitedValues++
			}
		}
	}
	switch {
	case u == nil:
	case c.unawaitedValues < maxUnawaitedValues:
		u.submit()
	default:
		c.unawaitedValues = 0
		u.submitAndWait()
	}
}

// failUnencodable fails one delivery, and excuses the connection's others. That comes before
// the client is told, since it may then hang up at once.
func (c *Client) failUnencodable(item *output, reason string) {
	u := c.broker.newUnit(nil)
	c.outbox.locked(func() {
		c.BeginShutdown()
		u.settleOutput(item, Failed, reason)
	})
	item.kind = outSettled
	u.submit()
}

// settleOutput settles a delivery that the writer has taken, if its client has not. The
// caller holds outbox.mu.
func (u *unit) settleOutput(item *output, outcome Outcome, errorName string) {
	if list := &item.consumer.session.unsettled; item.consumer.spec.Ack == AckAuto {
		u.settlements = append(u.settlements, settlement{consumer: item.consumer, entry: item.entry, outcome: outcome, errorName: errorName})
	} else if d := list.find(item.tag); d != nil && d.isOpen() {
		u.settlements = append(u.settlements, list.take(d, outcome, errorName))
	}
}

// writeFailed returns to their queues the deliveries that did not reach the
// socket whole, and refuses further ones.
func (c *Client) writeFailed(batch *outputs, written int, sent int64) {
	u, o := c.broker.newUnit(nil), &c.outbox
	o.locked(func() {
		for i := range batch.items {
			switch item := &batch.items[i]; {
			case item.kind != outDelivery:
			case i >= written:
				u.settleOutput(item, Unseen, "")
			case item.mark > sent:
				u.settleOutput(item, Released, "") // a layer below may have sent more than it said
			case item.consumer.spec.Ack == AckAuto: // any other is lost with its consumer
				u.settleOutput(item, Accepted, "")
			}
		}
		o.takeBack(u, func(*Consumer) bool { return true })
		o.broken, o.pending = true, nil
	})
	c.signalProgress()
	u.submit()
}
