package core

import (
	"math"
	"slices"

	"github.com/cairnmq/cairn/core/queue"
)

// Some clients redeliver by themselves. After a rollback, such a client gives the
// application the same messages again from its own memory, so they stay with its consumer,
// on any queue. The broker only counts these attempts, and adds them to the message's
// failures when the client gives up or leaves. What the client gives up on is never
// discarded: it goes to the consumer's FallbackErrorQueue if to nothing else.

// retries counts the attempts at one delivery that have failed in the client.
type retries struct {
	failures uint16
	// fresh says that it was the message's first delivery, whose first failure the
	// client does not report.
	fresh bool
	// counted says that the last failure was a rollback, which the client may also report.
	counted bool
}

func (r *retries) add() {
	if r.failures < math.MaxUint16 {
		r.failures++
	}
}

func (r *retries) rollBack() {
	r.add()
	r.counted = true
}

func (r *retries) report() {
	if r.failures == 0 && r.fresh {
		r.add()
	}
	if !r.counted {
		r.add()
	}
	r.counted = false
}

// before gives the failures that an outcome does not count by itself.
func (r *retries) before(outcome Outcome) uint16 {
	switch {
	case r.failures == 0 || outcome == Accepted:
		return 0
	case outcome == Released, outcome == GivenUp && !r.counted:
		return r.failures
	}
	return r.failures - 1
}

// SeenUpTo says, before the consumer leaves, that its application has seen no delivery
// after this one. Those go back as they were.
func (k *Consumer) SeenUpTo(tag uint64) {
	k.outbox.locked(func() { k.unseenFrom = min(tag, lastTag-1) + 1 })
}

// isUnseen does not take the client's word against its earlier word.
func (d *delivery) isUnseen() bool {
	return d.tag >= d.consumer.unseenFrom && !d.received && d.retries.failures == 0
}

// HasDeliveryLimit says whether the delivery's queue ends redelivery by itself.
func (d *Delivery) HasDeliveryLimit() bool { return d.item.consumer.queue.settings().MaxDeliveries > 0 }

// stillHeld chooses, of a prepared transaction's deliveries, those that this client will
// deliver again by itself when it rolls that back.
func (c *Client) stillHeld(retried []delivery) []delivery {
	return slices.DeleteFunc(slices.Clone(retried), func(d delivery) bool {
		k := d.consumer
		return k.session.client != c || k.detached || k.Ended() || k.spec.Browse
	})
}

// takeBackRolledBack makes them unsettled again, once the rollback is durable.
func (c *Client) takeBackRolledBack(deliveries []delivery) {
	bySession := map[*Session][]delivery{}
	for _, d := range deliveries {
		k := d.consumer
		k.change((*queue.Consumer).Readopt)
		k.session.inFlight.Add(1)
		d.received, d.receivedInTx = true, false
		d.retries.rollBack()
		bySession[k.session] = append(bySession[k.session], d)
	}
	c.outbox.locked(func() {
		for s, restored := range bySession {
			s.unsettled.restore(restored)
			for i := range restored {
				s.watchTimeout(c.broker.clock.Now(), restored[i].deadline)
			}
		}
	})
}
