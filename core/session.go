package core

import (
	"slices"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/fault"
)

// Session numbers deliveries from 1 and holds the unacked ones. It is an AMQP
// channel, or a whole STOMP connection.
type Session struct {
	client    *Client
	consumers []*Consumer // changed under outbox.mu
	fetchers  map[fetcherKey]*Consumer
	txs       []*Tx
	bridge    *bridgeTarget // set by the verb bridge.open
	closed    bool
	// keepsOrigins says that its bridge.open had the header BridgeOrigins.
	keepsOrigins bool

	prefetch   atomic.Int64 // shared by its consumers; 0 is none
	inFlight   atomic.Int64
	turnedAway atomic.Bool // since it last had room

	// outbox.mu guards the rest.
	channel Channel
	held    heldList
	lastTag uint64
	// withdrawn is the highest tag that the broker has taken back. To stay
	// bounded it keeps no list: any unknown tag up to this one is taken for
	// a late ack.
	withdrawn uint64
	timeout   wakeup
	// overdue has, for each queue, the last tag that the consumer timeout has
	// withdrawn, until an ack or nack covers it. The client does not know.
	overdue map[*queue]uint64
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

// SetPrefetch bounds the unacked deliveries of all the session's consumers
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
	return int64(s.client.broker.limits.MaxPrefetch) * prefetchesPerSession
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
func (s *Session) give(item *output) uint64 {
	s.lastTag++
	k := item.consumer
	if k.spec.Ack == AckAuto {
		return s.lastTag
	}
	h := held{tag: s.lastTag, entry: item.entry, consumer: k, id: item.msg.ID, deadline: never}
	if timeout := k.queue.settings().ConsumerTimeout; timeout > 0 && k.browse == nil && k.spec.Bridge == "" {
		now := s.client.broker.clock.Now()
		h.deadline = now + timeout + 1
		s.watchTimeout(now, h.deadline)
	}
	s.held.items = append(s.held.items, h)
	return s.lastTag
}

func (s *Session) watchTimeout(now, at int64) {
	if s.timeout.needs(at) {
		s.timeout.set(s.client.broker.clock, now, at, s.onTimeout)
	}
}

// onTimeout withdraws the deliveries that have been unacked for too long.
func (s *Session) onTimeout() {
	b, o := s.client.broker, &s.client.outbox
	if !b.tasks.enter() {
		return
	}
	defer b.tasks.leave()
	u, now, next := b.newUnit(nil), b.clock.Now(), int64(never)
	o.mu.Lock()
	s.withdraw(u, failed, "", func(h *held) bool {
		if h.deadline > now {
			next = min(next, h.deadline)
			return false
		}
		if s.overdue == nil {
			s.overdue = map[*queue]uint64{}
		}
		s.overdue[h.consumer.queue] = h.tag
		return true
	})
	s.timeout.clear()
	s.watchTimeout(now, next)
	o.mu.Unlock()
	u.submit()
}

// withdraw takes the chosen deliveries from the client. The caller holds
// outbox.mu.
func (s *Session) withdraw(u *unit, v verdict, errorName string, chosen func(*held) bool) {
	for i := range s.held.items {
		if h := &s.held.items[i]; h.entry != nil && chosen(h) {
			if h.tx != nil {
				h.tx.withdrawn = h.tag
			}
			s.withdrawn = max(s.withdrawn, h.tag)
			u.settlements = append(u.settlements, s.held.take(h, v, errorName))
		}
	}
	s.held.trim()
}

// Ack settles a delivery, now or when tx commits. With multiple it settles all
// up to tag, or all if that is 0. On a cumulative consumer it always settles
// that consumer's earlier ones too.
func (s *Session) Ack(tag uint64, multiple bool, tx *Tx) error {
	return s.decide(tag, multiple, acked, "", tx)
}

// Nack fails deliveries as Ack settles them. Without requeue they are
// undeliverable at once.
func (s *Session) Nack(tag uint64, multiple, requeue bool, errorName string, tx *Tx) error {
	if requeue {
		return s.decide(tag, multiple, failed, errorName, tx)
	}
	return s.decide(tag, multiple, rejected, errorName, tx)
}

func (s *Session) decide(tag uint64, multiple bool, v verdict, errorName string, tx *Tx) error {
	u, o := s.client.work(), &s.client.outbox
	if tx != nil {
		if err := tx.grow(int64(len(errorName))); err != nil {
			return err
		}
		tx.decided = true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	chosen, only, err := s.choose(tag, multiple, v, tx)
	if err == nil && len(s.overdue) > 0 {
		s.coverOverdue(tag, multiple, only, tx)
	}
	for i := range chosen {
		switch h := &chosen[i]; {
		case h.entry == nil || h.tx != nil || only != nil && h.consumer != only:
		case tx == nil:
			u.settlements = append(u.settlements, s.held.take(h, v, errorName))
		default:
			tx.hold(u, h, v, errorName)
		}
	}
	s.held.trim()
	return err
}

// coverOverdue makes a transaction fail if it settles, along with later ones, a
// delivery that has timed out: its sends may hold that one's results.
func (s *Session) coverOverdue(tag uint64, multiple bool, only *Consumer, tx *Tx) {
	for q, last := range s.overdue {
		if last == tag || multiple && (tag == 0 || last < tag) || only != nil && only.queue == q && last < tag {
			if tx != nil {
				tx.withdrawn = last // and so again, if the client rolls back and repeats it
			} else {
				delete(s.overdue, q)
			}
		}
	}
}

// choose gives the deliveries among which an ack or nack applies, and the one
// consumer that it is limited to, if any.
func (s *Session) choose(tag uint64, multiple bool, v verdict, tx *Tx) ([]held, *Consumer, error) {
	items := s.held.items
	if tag == 0 && multiple {
		return items, nil, nil
	}
	i, found := s.held.search(tag)
	live := found && items[i].entry != nil
	switch {
	case !live && tag != 0 && tag <= s.withdrawn:
		if tx != nil {
			tx.withdrawn = tag
		}
		if multiple {
			return items[:i], nil, nil
		}
		return nil, nil, nil
	case !live || items[i].tx != nil:
		return nil, nil, fault.New(fault.Precondition, "unknown delivery tag %d", tag)
	case multiple:
		return items[:i+1], nil, nil
	}
	if k := items[i].consumer; k.spec.Ack == AckCumulative || k.spec.Ack == AckDupsOK && v == acked {
		return items[:i+1], k, nil
	}
	return items[i : i+1], nil, nil
}

// TagOf finds the tag of the unacked delivery of a message, to k or, if that is
// nil, to any of the session's consumers. If deliveries have been withdrawn, an
// unknown id is taken for one of them.
func (s *Session) TagOf(id MessageID, k *Consumer) (uint64, bool) {
	o := &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range s.held.items {
		if h := &s.held.items[i]; h.entry != nil && h.id == id && h.tx == nil && (k == nil || h.consumer == k) {
			return h.tag, true
		}
	}
	return s.withdrawn, s.withdrawn != 0
}

// Recover fails every unacked delivery, except those that an open transaction
// settles.
func (s *Session) Recover() {
	if !s.turnedAway.Load() {
		s.recover(nil)
		return
	}
	// As on RabbitMQ, a session that has turned a message away stays full until
	// the others have been offered what comes back.
	held := s.inFlight.Load()
	s.inFlight.Add(held)
	s.recover(nil)
	if s.client.settle() == nil {
		for _, k := range s.consumers {
			k.queue.step(false) // which reads the messages, if they are only in the store
		}
	}
	u := s.client.work()
	u.after = append(u.after, func() {
		s.inFlight.Add(-held)
		s.reopen()
	})
}

// recover is limited to k, if that is set.
func (s *Session) recover(k *Consumer) {
	u, o := s.client.work(), &s.client.outbox
	chosen := func(other *Consumer) bool {
		return (k == nil || other == k) && other.spec.Ack != AckAuto && !other.fetches && !other.Ended()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// What is not yet written would otherwise pass what is redelivered.
	o.withdraw(u, func(other *Consumer) bool { return chosen(other) && other.browse == nil })
	s.withdraw(u, failed, "", func(h *held) bool { return h.tx == nil && (k == nil || h.consumer == k) })
}

// lose returns the deliveries of the chosen consumers, which have stopped,
// except those that an open transaction settles.
//
// A consumer that leaves in good order has not failed on what it had prefetched.
// If it has settled nothing it may have given up on its oldest delivery, and that
// one fails, so that a poison message still runs out of deliveries.
func (s *Session) lose(inGoodOrder bool, chosen func(*Consumer) bool) {
	u, o := s.client.work(), &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	o.withdraw(u, chosen)
	isLost := func(h *held) bool { return h.entry != nil && h.tx == nil && chosen(h.consumer) }
	perQueue := map[*queue]int{}
	for i := range s.held.items {
		if h := &s.held.items[i]; isLost(h) {
			perQueue[h.consumer.queue]++
		}
	}
	for i := range s.held.items {
		h := &s.held.items[i]
		if !isLost(h) {
			continue
		}
		v := failed
		if s.client.isStopping() || inGoodOrder && h.consumer.hasSettled { // as it has, after its oldest
			v = interrupted
		} else if perQueue[h.consumer.queue] > 1 {
			v = failedAmong
		}
		s.withdrawn = max(s.withdrawn, h.tag)
		u.settlements = append(u.settlements, s.held.take(h, v, ""))
	}
	s.held.trim()
}

func (s *Session) stopConsumers() {
	for _, k := range s.consumers {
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
	c := s.client
	s.stopConsumers()
	for _, tx := range slices.Clone(s.txs) {
		tx.End()
	}
	s.lose(inGoodOrder, func(k *Consumer) bool { return k.session == s })
	c.outbox.mu.Lock()
	s.timeout.clear()
	consumers := s.consumers
	s.consumers = nil
	delete(c.sessions, s)
	c.outbox.mu.Unlock()
	// The queues learn of the returns before they let others take over.
	c.submit()
	for _, k := range consumers {
		k.detach()
	}
	s.closeBridge()
}
