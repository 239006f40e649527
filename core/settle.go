package core

import (
	"math"
	"math/rand/v2"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
)

// Outcome is what a consumer says of a delivery.
type Outcome = queue.Outcome

// The outcomes.
const (
	Accepted = queue.Accepted // the message leaves its queue
	Failed   = queue.Failed   // it comes back under the redelivery policy, with a delivery used up
	Rejected = queue.Rejected // it is undeliverable
	Released = queue.Released // it comes back at once as redelivered, with no delivery used up
	Unseen   = queue.Unseen   // it comes back as it was: no application has seen it
	Received = queue.Received // it stays unsettled, and stops counting against the prefetch
	Retried  = queue.Retried  // it stays unsettled: the client has failed on it, and tries again by itself
	GivenUp  = queue.GivenUp  // it is Failed if its queue has a delivery limit, else Rejected
	Expired  = queue.Expired  // it leaves its queue as an expired message does
)

// FailedOrRejected is the outcome of a negative ack with that requeue flag.
func FailedOrRejected(requeue bool) Outcome {
	if requeue {
		return Failed
	}
	return Rejected
}

const lastTag = math.MaxUint64

// Range names deliveries of a session by their tags.
type Range struct {
	first, last uint64
	only        *Consumer
	// exact says that last must be a delivery that the client may settle.
	exact bool
	most  int // see AtMost; 0 is any number
}

// One is a single delivery. On a consumer with a cumulative mode, it also covers
// that consumer's earlier ones.
func One(tag uint64) Range { return Range{first: tag, last: tag, exact: true} }

// UpTo is a delivery and all of the session's before it.
func UpTo(tag uint64) Range { return Range{last: tag, exact: true} }

// Through is Between, where last must be a delivery that the client may settle.
func Through(first, last uint64) Range { return Range{first: first, last: last, exact: true} }

// AtMost has Settle refuse a range with more than n open deliveries.
func (r Range) AtMost(n int) Range {
	r.most = n
	return r
}

// Between is whichever of these deliveries are unsettled, both ends included.
func Between(first, last uint64) Range { return Range{first: first, last: last} }

// All is every unsettled delivery.
func All() Range { return Between(0, lastTag) }

// Of limits a range to one consumer's deliveries.
func (r Range) Of(k *Consumer) Range {
	r.only = k
	return r
}

func (r Range) covers(tag uint64) bool { return r.first <= tag && tag <= r.last }

// Settle gives deliveries an outcome, now or when tx commits. ErrorName is the
// cause of a failure, or "". Those that an open transaction settles are left out.
// Received and Retried take effect at once.
func (s *Session) Settle(r Range, outcome Outcome, errorName string, tx *Tx) error {
	u, o, list := s.client.work(), &s.client.outbox, &s.unsettled
	stays := outcome == Received || outcome == Retried
	if stays {
		tx = nil
	}
	if tx != nil {
		if err := tx.grow(int64(len(errorName))); err != nil {
			return err
		}
		tx.decided = true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	defer list.trim()
	apply := func(d *delivery) {
		switch {
		case d == nil || !d.isOpen() || r.only != nil && !r.only.is(d.consumer):
		case outcome == Received:
			u.countReceived(d)
		case outcome == Retried:
			d.retries.report()
		case tx == nil:
			u.settlements = append(u.settlements, list.take(d, outcome, errorName))
		default:
			tx.decide(u, d, outcome, errorName)
		}
	}
	cumulative, err := s.checkRange(r, outcome, tx)
	if err != nil {
		return err
	}
	if !stays {
		s.coverOverdue(r, cumulative, tx)
	}
	if k := cumulative; k != nil {
		for ; len(k.open) > 0 && k.open[0] <= r.last; k.open = k.open[1:] {
			apply(list.find(k.open[0]))
		}
		return nil
	}
	for d := range list.inRange(r) {
		apply(d)
	}
	if r.first <= list.openFrom && r.only == nil && !stays {
		list.openFrom = max(list.openFrom, min(r.last, s.lastTag)+1)
	}
	return nil
}

// CountUnsettled counts the session's deliveries between a range's ends, those that an open
// transaction settles included. Any goroutine may call it.
func (s *Session) CountUnsettled(r Range) (n int) {
	s.client.outbox.locked(func() {
		for range s.unsettled.between(r.first, r.last) {
			n++
		}
	})
	return n
}

// OpenSinks gives, by its tag, the Sink of each delivery in a range that can still be settled.
func (s *Session) OpenSinks(r Range) map[uint64]Sink {
	sinks := map[uint64]Sink{}
	s.client.outbox.locked(func() {
		for d := range s.unsettled.inRange(r) {
			sinks[d.tag] = d.consumer.spec.Sink
		}
	})
	return sinks
}

// checkRange refuses a tag that the client cannot have. It gives the consumer whose
// mode makes a single tag cumulative, if any.
func (s *Session) checkRange(r Range, outcome Outcome, tx *Tx) (cumulative *Consumer, err error) {
	if r.most > 0 && r.last-r.first >= uint64(r.most) {
		n := 0
		for range s.unsettled.inRange(r) {
			if n++; n > r.most {
				return nil, fault.New(fault.WrongState, "an ack of %d messages names a range that has more", r.most)
			}
		}
	}
	if !r.exact {
		return nil, nil
	}
	switch d := s.unsettled.find(r.last); {
	case d == nil && r.last != 0 && r.last <= s.withdrawn: // a late ack
		if tx != nil {
			tx.withdrawn = r.last
		}
	case d == nil || d.tx != nil && !d.consumer.spec.RetriesItself: // such a client repeats its acks
		return nil, fault.New(fault.WrongState, "unknown delivery tag %d", r.last)
	case r.only != nil && !r.only.is(d.consumer): // the tag is outside the range
	case r.first == r.last && outcome != Received && outcome != Retried && (d.consumer.spec.Ack == AckCumulative || d.consumer.spec.Ack == AckDupsOK && outcome == Accepted):
		return d.consumer, nil
	}
	return nil, nil
}

// coverOverdue makes a transaction fail if it settles, along with later ones, a
// delivery that has timed out: its sends may hold that one's results.
func (s *Session) coverOverdue(r Range, cumulative *Consumer, tx *Tx) {
	if k := r.only; k != nil && k.overdue != 0 && r.covers(k.overdue) {
		if tx != nil {
			tx.withdrawn = k.overdue
		} else {
			k.overdue = 0
		}
	}
	if len(s.overdue) == 0 {
		return
	}
	for q, last := range s.overdue {
		if r.covers(last) && (r.only == nil || r.only.consumes(q)) || cumulative != nil && cumulative.consumes(q) && last < r.last {
			if tx != nil {
				tx.withdrawn = last // and so again, if the client rolls back and repeats it
			} else {
				delete(s.overdue, q)
			}
		}
	}
}

// FindTag finds the tag of the open delivery with a JMSMessageID, to k or, if that is
// nil, to any of the session's consumers.
func (s *Session) FindTag(id []byte, k *Consumer) (uint64, bool) {
	o := &s.client.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	var d *delivery
	if key, isBrokers := message.ParseID(id); isBrokers {
		d = s.unsettled.findOpen(key, k)
	}
	if d == nil && s.gaveAssignedID {
		d = s.unsettled.findOpen(message.AssignedKey(id), k)
	}
	if d == nil {
		return 0, false
	}
	return d.tag, true
}

// TagOf is FindTag, but if deliveries have been withdrawn, it takes an unknown id that
// one of them could have had for theirs.
func (s *Session) TagOf(id []byte, k *Consumer) (tag uint64, found bool) {
	if tag, found = s.FindTag(id, k); found {
		return tag, true
	}
	_, isBrokers := message.ParseID(id)
	s.client.outbox.locked(func() { tag, found = s.withdrawn, s.withdrawn != 0 && (isBrokers || s.gaveAssignedID) })
	return tag, found
}

// settlement is an outcome on its way to the queue.
type settlement struct {
	consumer  *Consumer
	entry     *queue.Entry
	errorName string
	// earlierFailures are those that the client has retried by itself.
	earlierFailures uint16
	outcome         Outcome
	wasReceived     bool // before this outcome
	neverSent       bool // the writer had not taken the delivery
	inTx            bool // a commit has made it
	undone          bool // a transaction had settled the delivery, and has lost it or rolled back
	// prepared says that the outcome is not for now: a prepared transaction has
	// taken the delivery over from the consumer.
	prepared bool
}

// countReceived stops a delivery from counting against the prefetch.
func (u *unit) countReceived(d *delivery) {
	if !d.received {
		d.received = true
		u.settlements = append(u.settlements, settlement{consumer: d.consumer, outcome: Received})
	}
}

// uncountReceived undoes that.
func (u *unit) uncountReceived(d *delivery) {
	d.received = false
	u.settlements = append(u.settlements, settlement{consumer: d.consumer, outcome: Received, wasReceived: true})
}

// settle tells the queue, which is locked, of a settlement, and adds what that asks
// for to u.
func (q *queueHost) settle(u *unit, s *settlement) {
	k, e := s.consumer, s.entry
	if k.state != nil { // a prepared transaction's deliveries have no consumer any more
		q.refund(u, s)
	}
	if s.outcome == Received || s.prepared || k.spec.Browse || q.deleted.Load() {
		return
	}
	if k.spec.Bridge != "" && (s.outcome == Failed || s.outcome == queue.FailedAmongMany) {
		s.outcome = Released
	}
	if u.traceSettlement(s); k.position != nil {
		q.settleRead(u, s)
		return
	}
	if s.outcome == Released && (!k.spec.ReleasesUntouched || k.session.client.isStopping()) {
		q.uncountedBefore.Store(max(q.uncountedBefore.Load(), e.At+1))
	}
	e.Failures += uint32(s.earlierFailures)
	v := q.state.Settle(e, s.outcome, s.errorName, rand.Float64)
	if v.Mark != (persist.Mark{}) && v.Action != queue.ActShelve && e.Stored() {
		u.batch.Mark(q.store, e.Ref, v.Mark)
	}
	mv := move{queued: queued{q, e}, errorName: s.errorName, inTx: s.inTx}
	switch v.Action {
	case queue.ActRemove:
		u.remove(q, e, k.spec.Ack == AckDupsOK && !s.inTx)
	case queue.ActReturn:
		u.returns = append(u.returns, mv.queued)
	case queue.ActWait:
		u.waits = append(u.waits, waiter{mv.queued, v.Mark.NotBefore})
	case queue.ActShelve:
		mv.msg, mv.retryAt = e.Message(), v.Mark.NotBefore
		u.moves = append(u.moves, mv)
	case queue.ActDrop:
		if mv.msg, mv.reason = e.Message(), v.Reason; v.Reason == queue.DropRejected || v.Reason == queue.DropDeliveryLimit && k.spec.RetriesItself {
			mv.fallback, mv.mayReturn = k.spec.FallbackErrorQueue, k.spec.RetriesItself
		}
		u.moves = append(u.moves, mv)
	}
}

// refund gives a consumer back its room.
func (q *queueHost) refund(u *unit, s *settlement) {
	k := s.consumer
	if k.wildcard != nil {
		k.wildcard.refund(s)
	}
	switch {
	case s.outcome == Received && s.wasReceived:
		k.state.CountReceived(-1)
	case s.outcome == Received:
		k.state.CountReceived(+1)
	default:
		if k.state.Refund(s.wasReceived); s.neverSent && k.spec.GrantsCredit {
			q.state.Unspend(k.state)
		}
		if k.shares() && k.session.inFlight.Add(-1) == k.session.maxUnacked()-1 {
			k.session.reopen()
		}
	}
	if s.inTx && !s.wasReceived && s.entry.Ref.Durable {
		// Its next delivery then shares a write with the answer to the commit.
		u.wakes = append(u.wakes, k)
	} else {
		q.state.Wake(k.state)
	}
}
