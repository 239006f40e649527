package core

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/persist"
)

const (
	maxOpenTransactions = 4096 // on one session
	txOpWeight          = 64
)

// Tx gathers sends and acks, and applies them as one storage batch or not at
// all. It can be used again after Commit or Rollback.
type Tx struct {
	session    *Session
	sends      []txSend
	decisions  []txDecision
	xid        string           // set by the verb xa.prepare: a commit then only prepares it
	branch     *txn.Branch[*Tx] // the one that it is an active part of, if any
	bytes      int64
	ackedBytes int64 // what its acks free of the vhost's max-bytes
	startedAt  int64
	err        error // why it cannot commit
	// decided says that the client has acked, nacked or failed something.
	decided bool
	noted   bool // the store has a note of who works in its branch
	// withdrawn is the tag of a delivery that it settles and that the broker
	// has taken back. outbox.mu guards it.
	withdrawn uint64
}

type txSend struct {
	message.Accepted
	queues   []*queueHost
	returned bool        // it is mandatory and unroutable
	answers  []admission // of its queues, at the commit
	key      *persist.IdempotencyKey
}

type txDecision struct {
	tag       uint64
	errorName string
	outcome   Outcome
}

// Begin opens a transaction.
func (s *Session) Begin() (*Tx, error) {
	if len(s.txs) >= maxOpenTransactions {
		return nil, fault.New(fault.Limit, "%d transactions are open, which is the limit: commit or abort some", len(s.txs))
	}
	t := &Tx{session: s}
	s.txs = append(s.txs, t)
	return t, nil
}

// grow counts one more operation against the limits.
func (t *Tx) grow(bytes int64) error {
	c := t.session.client
	if t.startedAt == 0 {
		t.startedAt = c.time()
	}
	if t.check(c.time()) != nil {
		return t.err
	}
	if t.err = c.holdTx(bytes + txOpWeight); t.err == nil {
		t.bytes += bytes + txOpWeight
		return nil
	}
	// It cannot commit, and its client may take long to roll it back.
	_ = c.holdTx(-t.bytes)
	t.sends, t.bytes = nil, 0
	return t.err
}

// SetRollbackOnly makes the commit fail, for a client that is not told at once of an
// error inside its transaction.
func (t *Tx) SetRollbackOnly(cause error) {
	if t.err == nil {
		t.err = errCommit(fault.RolledBack, cause)
	}
}

func (t *Tx) check(now int64) error {
	if limit := t.session.client.broker.limits.Load().MaxTxAge; t.err == nil && t.startedAt != 0 && now-t.startedAt > limit.Milliseconds() {
		t.err = fault.New(fault.Limit, "the transaction is older than the limit of %v (max-transaction-age): commit sooner", limit)
	}
	return t.err
}

func (t *Tx) send(a *message.Accepted, queues []*queueHost, returned bool) error {
	if err := t.grow(weigh(a.Message, queues) + int64(len(a.DedupID)+len(a.SourceID))); err != nil {
		return err
	}
	send := txSend{Accepted: message.Accepted{Message: a.Message, Due: a.Due, DedupID: a.DedupID}, queues: slices.Clone(queues), returned: returned}
	if a.SourceID != "" {
		send.key = &persist.IdempotencyKey{ID: t.session.bridge.prefix + a.SourceID}
	}
	t.sends = append(t.sends, send)
	return nil
}

// decide notes what commit is to do with a delivery. The caller holds outbox.mu.
func (t *Tx) decide(u *unit, d *delivery, outcome Outcome, errorName string) {
	k := d.consumer
	d.tx, t.decisions = t, append(t.decisions, txDecision{d.tag, errorName, outcome})
	if d.receivedInTx = k.spec.TxAckFreesSlot && !d.received; d.receivedInTx {
		u.countReceived(d)
	}
	if outcome == Accepted && k.position == nil && !k.spec.Browse {
		t.ackedBytes += d.entry.Size() + recordBytes
	}
	// The commit reads what it moves to another queue, and writes it all at once.
	weight := int64(queue.EntryCost)
	if mv := (move{queued: queued{k.queue, d.entry}, fallback: k.spec.FallbackErrorQueue}); outcome != Accepted && mv.hasDestination() {
		weight += d.entry.Size()
	}
	_ = t.grow(weight) // past the limit, the commit fails
}

// CountSettled counts the deliveries between a range's ends that the commit is to settle.
func (t *Tx) CountSettled(r Range) (n int) {
	t.session.client.outbox.locked(func() {
		for d := range t.session.unsettled.between(r.first, r.last) {
			if d.tx == t {
				n++
			}
		}
	})
	return n
}

// Commit applies the transaction, or prepares it if it has been given an xid.
// It gives its mandatory messages that no queue matched. After an error nothing
// is applied, and it is rolled back.
func (t *Tx) Commit() (returned []*Message, err error) {
	c := t.session.client
	c.sent = c.sent || len(t.sends)+len(t.decisions) > 0
	switch {
	case t.branch != nil:
		return nil, fault.New(fault.WrongState, "this transaction is part of an XA branch: end that, and commit it by its xid")
	case t.session.bridge != nil:
		err = t.session.bridge.commit(t)
	case t.xid != "":
		err = t.alone().prepare(t.xid)
	default:
		err = t.alone().apply()
	}
	if err != nil {
		t.Rollback("")
		return nil, err
	}
	t.alone().countUnroutable()
	for i := range t.sends {
		if t.sends[i].returned {
			returned = append(returned, t.sends[i].Message)
		}
	}
	t.reset()
	return returned, c.flushIfLarge()
}

// CommitTogether is Commit for a transaction that has a part on each of several sessions
// of one client.
func CommitTogether(parts []*Tx) error {
	switch len(parts) {
	case 0:
		return nil
	case 1:
		_, err := parts[0].Commit()
		return err
	}
	w := &txWork{client: parts[0].session.client, parts: parts}
	var err error
	for _, t := range parts {
		if w.sends = append(w.sends, t.sends...); t.xid != "" || t.branch != nil || t.session.bridge != nil {
			err = fault.New(fault.WrongState, "a transaction that is to be prepared, or is a bridge's, must do all its work on one session")
		}
	}
	if w.client.sent = true; err == nil {
		err = w.apply()
	}
	if err != nil {
		for _, t := range parts {
			t.Rollback("")
		}
		return err
	}
	w.countUnroutable()
	for _, t := range parts {
		t.reset()
	}
	return w.client.flushIfLarge()
}

// FailOnlySettled makes the next rollback fail no delivery that the transaction has not
// settled, for a client that gives each of its deliveries an outcome by itself.
func (t *Tx) FailOnlySettled() { t.decided = true }

// Rollback drops the transaction's sends. The deliveries that it settled stay
// with their consumer, or fail with errorName if that is transacted. If it
// settled none, the oldest unacked delivery of a transacted consumer fails: the
// worker has given up before its ack. A part of an XA branch ends as failed instead.
func (t *Tx) Rollback(errorName string) {
	if t.branch != nil {
		_ = t.EndBranch(true) // the error is that it has been rolled back already
		return
	}
	t.rollback(t.session.client.work(), errorName)
	t.session.client.broker.totals.rollbacks.Add(1)
}

func (t *Tx) rollback(u *unit, errorName string) {
	s := t.session
	s.client.outbox.locked(func() {
		for _, decision := range t.decisions {
			switch d := s.unsettled.find(decision.tag); {
			case d == nil:
			case d.consumer.transacted():
				s.withdraw(u, d, Failed, cmp.Or(errorName, decision.errorName))
			case d.consumer.spec.RetriesItself:
				d.retries.rollBack()
			}
		}
		if !t.decided {
			for d := range s.unsettled.all() {
				if d.isOpen() && !d.consumer.spec.Browse && d.consumer.transacted() {
					s.withdraw(u, d, Failed, errorName)
					break
				}
			}
		}
		s.unsettled.trim()
	})
	t.abandon(u)
}

// abandon gives the transaction's deliveries back to the session, and empties it.
// Those of consumers that have left meanwhile go back to their queues.
func (t *Tx) abandon(u *unit) {
	defer t.reset()
	if len(t.decisions) == 0 {
		return
	}
	s := t.session
	s.client.outbox.locked(func() {
		var deliveries []*delivery
		orphans := false
		for _, decision := range t.decisions {
			if d := s.unsettled.find(decision.tag); d != nil {
				if deliveries, orphans = append(deliveries, d), orphans || d.consumer.left; d.receivedInTx {
					u.uncountReceived(d)
				}
			}
		}
		if s.unsettled.reopen(deliveries); orphans {
			s.giveBack(u, true, s.unsettled.orphans())
		}
	})
}

// reset needs no lock, because no delivery refers to t any more.
func (t *Tx) reset() {
	_ = t.session.client.holdTx(-t.bytes) // less is never refused
	clear(t.sends)
	sends, decisions := t.sends[:0], t.decisions[:0]
	if cap(sends)+cap(decisions) > 256 {
		sends, decisions = nil, nil
	}
	*t = Tx{session: t.session, sends: sends, decisions: decisions}
}

// End closes the transaction. Work that it still holds is dropped, and no
// delivery fails for that. A part of an XA branch ends as failed instead.
func (t *Tx) End() {
	if t.branch != nil {
		t.Rollback("")
		return
	}
	t.abandon(t.session.client.work())
	t.session.txs = slices.DeleteFunc(t.session.txs, func(other *Tx) bool { return other == t })
}
