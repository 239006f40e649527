package core

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/queue"
)

// Session numbers deliveries from 1 and holds the unsettled ones. It is an AMQP
// channel, or a whole STOMP connection.
type Session struct {
	client    *Client
	consumers map[*Consumer]struct{} // changed under outbox.mu
	fetchers  map[fetcherKey]*Consumer
	txs       []*Tx
	bridge    *bridgeTarget // the bridge that it is the target end of
	// keepsOrigins says that the bridge has asked for BridgeOrigins.
	keepsOrigins bool
	closed       bool
	counted      bool // against its user's quota

	prefetch   atomic.Int64 // shared by its consumers; 0 is none
	inFlight   atomic.Int64
	turnedAway atomic.Bool // since it last had room

	// outbox.mu guards the rest.
	channel   Channel
	unsettled unsettledList
	lastTag   uint64
	paused    bool
	aside     map[*Consumer]struct{} // see pause.go
	// withdrawn is the highest tag that the broker has taken back. To stay
	// bounded it keeps no list: any unknown tag up to this one is taken for
	// a late ack.
	withdrawn uint64
	timeout   wakeup
	// gaveAssignedID says that a delivery has had a JMSMessageID of its sender's.
	gaveAssignedID bool
	// overdue has, for each queue, the last tag that the consumer timeout has
	// withdrawn, until an ack or nack covers it. The client does not know.
	overdue map[*queueHost]uint64
}

// NewSession opens a session.
func (c *Client) NewSession() *Session {
	s := &Session{client: c, channel: Channel{Number: 1}}
	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	if c.sessions == nil {
		c.sessions = map[*Session]struct{}{}
	}
	c.sessions[s] = struct{}{}
	return s
}

// Client gives the client that the session belongs to.
func (s *Session) Client() *Client { return s.client }

// SetPrefetch bounds the unsettled deliveries of all the session's consumers
// together. Zero is no bound. As in RabbitMQ, an auto-ack consumer adds none,
// but waits like the others while the bound is reached.
func (s *Session) SetPrefetch(n int) {
	s.prefetch.Store(int64(n))
	s.reopen()
}

// reopen has the session's consumers offered messages again.
func (s *Session) reopen() {
	s.turnedAway.Store(false)
	s.client.outbox.nudge()
}

// maxUnacked also covers what cancelled consumers have left with the session.
func (s *Session) maxUnacked() int64 {
	if limit := s.prefetch.Load(); limit > 0 {
		return limit
	}
	return int64(s.client.broker.limits.Load().MaxPrefetch) * prefetchesPerSession
}

// turnsAway is asked with a message in hand.
func (s *Session) turnsAway() bool {
	full := s.inFlight.Load() >= s.maxUnacked()
	if full {
		s.turnedAway.Store(true)
	}
	return full
}

// give numbers a delivery that the writer has taken.
func (s *Session) give(item *output, now int64) uint64 {
	s.lastTag++
	k := item.consumer
	if k.spec.Ack == AckAuto {
		return s.lastTag
	}
	d := delivery{tag: s.lastTag, entry: item.entry, consumer: k, id: item.msg.ID, deadline: never}
	if d.retries.fresh = !item.seen && item.failures == 0; item.msg.HasAssignedID() && k.namesByAssignedID() {
		d.id, s.gaveAssignedID = item.msg.Key(), true
	}
	if timeout := k.queue.settings().ConsumerTimeout; timeout > 0 && !k.spec.Browse && k.spec.Bridge == "" {
		d.deadline = now + timeout + 1
		s.watchTimeout(now, d.deadline)
	}
	s.unsettled.add(d)
	return s.lastTag
}

func (s *Session) watchTimeout(now, at int64) {
	if s.timeout.needs(at) {
		s.timeout.set(s.client.broker.clock, now, at, s.onTimeout)
	}
}

// onTimeout withdraws the deliveries that have been unsettled for too long.
func (s *Session) onTimeout() {
	b := s.client.broker
	if !b.tasks.enter() {
		return
	}
	defer b.tasks.leave()
	defer b.stopOnPanic()
	u, now, next := b.newUnit(nil), b.clock.Now(), int64(never)
	s.client.outbox.locked(func() {
		for d := range s.unsettled.all() {
			if d.deadline > now {
				next = min(next, d.deadline)
				continue
			}
			s.noteOverdue(d)
			s.withdraw(u, d, Failed, "")
		}
		s.unsettled.trim()
		s.timeout.clear()
		s.watchTimeout(now, next)
	})
	u.submit()
}

func (s *Session) noteOverdue(d *delivery) {
	if d.consumer.spec.RetriesItself {
		d.consumer.overdue = d.tag
		return
	}
	if s.overdue == nil {
		s.overdue = map[*queueHost]uint64{}
	}
	s.overdue[d.consumer.queue] = d.tag
}

// withdraw takes a delivery from the client, which has not settled it. The caller
// holds outbox.mu, and trims the list afterwards.
func (s *Session) withdraw(u *unit, d *delivery, outcome Outcome, errorName string) {
	undone := d.tx != nil
	if undone {
		d.tx.withdrawn = d.tag
	}
	s.withdrawn = max(s.withdrawn, d.tag)
	u.settlements = append(u.settlements, s.unsettled.take(d, outcome, errorName))
	u.settlements[len(u.settlements)-1].undone = undone
}

// Recover fails every unsettled delivery, except those that an open transaction
// settles.
func (s *Session) Recover() {
	if !s.turnedAway.Load() {
		s.recover(nil)
		return
	}
	// As on RabbitMQ, a session that has turned a message away stays full until
	// the others have been offered what comes back.
	inFlight := s.inFlight.Load()
	s.inFlight.Add(inFlight)
	s.recover(nil)
	if s.client.Wait() == nil {
		for k := range s.consumers {
			for _, part := range k.parts() {
				part.queue.step() // which reads the messages, if they are only in the store
			}
		}
	}
	u := s.client.work()
	u.after = append(u.after, func() {
		s.inFlight.Add(-inFlight)
		s.reopen()
	})
}

// recover is limited to k, if that is set.
func (s *Session) recover(k *Consumer) {
	u, o := s.client.work(), &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	// What is not yet written would otherwise pass what is redelivered. The answer
	// to a drain has counted the deliveries before it, so they all stay.
	drained := o.drained()
	o.takeBack(u, func(other *Consumer) bool {
		return (k == nil || k.is(other)) && other.session == s && other.shares() && !other.Ended() && !other.spec.Browse && !drained[other.whole()]
	})
	for d := range s.unsettled.all() {
		if d.isOpen() && (k == nil || k.is(d.consumer)) {
			s.withdraw(u, d, Failed, "")
		}
	}
	s.unsettled.trim()
}

// giveBackFor is giveBack for one consumer that leaves in good order.
func (s *Session) giveBackFor(k *Consumer) {
	u, o := s.client.work(), &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.takeBack(u, k.is); k.unsettled > 0 {
		s.giveBack(u, true, s.unsettled.inRange(All().Of(k)))
	}
}

// giveBack returns the open deliveries of consumers that have stopped. The caller
// holds outbox.mu.
//
// A consumer that leaves in good order has not failed on what it had prefetched.
// If it has settled nothing it may have given up on its oldest delivery, and that
// one fails, so that a poison message still runs out of deliveries.
func (s *Session) giveBack(u *unit, inGoodOrder bool, open iter.Seq[*delivery]) {
	perQueue := map[*queueHost]int{}
	for d := range open {
		if !d.isUnseen() {
			perQueue[d.consumer.queue]++
		}
	}
	for d := range open {
		switch {
		case d.isUnseen():
			s.withdraw(u, d, Unseen, "")
		case s.client.isStopping() || inGoodOrder && !d.consumer.spec.LeavingFails && d.consumer.hasSettled && d.retries.failures == 0:
			// To withdraw a consumer's oldest delivery sets hasSettled, so the rest come here.
			s.withdraw(u, d, Released, "")
		case perQueue[d.consumer.queue] > 1:
			s.withdraw(u, d, queue.FailedAmongMany, "")
		default:
			s.withdraw(u, d, Failed, "")
		}
	}
	s.unsettled.trim()
}

func (s *Session) stopConsumers() {
	for k := range s.consumers {
		k.stop()
	}
}

// Close cancels the session's consumers, rolls back its transactions and
// returns what it holds, as failed. None of its deliveries is written after a
// later Reply.
func (s *Session) Close() { s.close(false) }

// Leave is Close for a session that its client has asked to end.
func (s *Session) Leave() { s.close(true) }

func (s *Session) close(inGoodOrder bool) {
	if s.closed {
		return
	}
	s.closed = true
	s.releaseQuota()
	c := s.client
	s.stopConsumers()
	for _, tx := range slices.Clone(s.txs) {
		tx.End()
	}
	u, consumers := c.work(), slices.Collect(maps.Keys(s.consumers))
	c.outbox.locked(func() {
		c.outbox.takeBack(u, func(k *Consumer) bool { return k.session == s })
		s.giveBack(u, inGoodOrder, s.unsettled.inRange(All()))
		for d := range s.unsettled.all() { // an XA branch has these, and now cannot commit
			s.withdraw(u, d, Released, "")
		}
		s.timeout.clear()
		delete(c.sessions, s)
	})
	// The queues learn of the returns before they let others take over.
	c.submit()
	for _, k := range consumers {
		k.detach()
	}
	s.closeBridge()
}
