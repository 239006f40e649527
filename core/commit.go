package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
)

// txWork is what one commit or prepare takes over: a transaction, or all the parts
// of an XA branch.
type txWork struct {
	client *Client // the one that commits
	parts  []*Tx
	sends  []txSend // of all the parts
	// retried gets, if it is set, the deliveries that claim takes from consumers with RetriesItself.
	retried *[]delivery
}

func (t *Tx) alone() *txWork {
	return &txWork{client: t.session.client, parts: []*Tx{t}, sends: t.sends}
}

func (w *txWork) decisions() (n int) {
	for _, t := range w.parts {
		n += len(t.decisions)
	}
	return n
}

func (w *txWork) countUnroutable() {
	for i := range w.sends {
		if len(w.sends[i].queues) == 0 {
			w.client.broker.totals.unroutable.Add(1)
		}
	}
}

// check refuses work of which a part cannot commit.
func (w *txWork) check() error {
	for _, t := range w.parts {
		if err := t.check(w.client.time()); err != nil {
			return err
		}
	}
	return nil
}

// apply adds all of the work to the client's unit, or none.
func (w *txWork) apply() error {
	if err := w.admit(true); err != nil {
		return err
	}
	u := w.client.work()
	start := len(u.settlements)
	var err error
	if u.settlements, err = w.claim(u.settlements); err != nil {
		unreserve(w.sends)
		return err
	}
	u.commitTx(w.sends, u.settlements[start:], w.client.time())
	return nil
}

// commitTx makes u hold a transaction, whose settlements it has already.
func (u *unit) commitTx(sends []txSend, settlements []settlement, now int64) {
	for i := range settlements {
		settlements[i].inTx = true
	}
	for i := range sends {
		send := &sends[i]
		how := placement{key: send.key}
		how.setFor(&send.Accepted, send.queues, now)
		for j, q := range send.queues {
			u.place(q, send.Message, now, &how, send.answers[j])
		}
	}
	u.broker.totals.transactions.Add(1)
}

// admit asks each queue about each of its messages, in order. If one refuses the
// commit, no room stays reserved. AtOnce is false for a prepare, whose messages
// cannot count on the consumers that are waiting now.
func (w *txWork) admit(atOnce bool) error {
	c := w.client
	if err := w.check(); err != nil {
		return err
	}
	waited := false
	var values txValues
	for i := range w.sends {
		send := &w.sends[i]
		send.queues = c.vhost.current(send.queues)
		for _, q := range send.queues {
			answer := values.admit(q, send, c.time(), func() admission { return c.ask(q, &send.Accepted, !waited) })
			waited = waited || answer >= refusedAsDuplicate
			// A commit's messages arrive together, so none can make room for the next.
			if answer == refusedAsFull && atOnce && !send.Waits(c.time()) && q.reserve(send.Message, q.freeCredit()) {
				answer = admittedWithRoom
			}
			if answer == refusedAsFull && (q.settings().RejectOnDiscard || c.migrates) {
				unreserve(w.sends)
				q.countDrop(queue.DropQueueFull, 1)
				return errCommit(fault.Full, q.errFull())
			}
			send.answers = append(send.answers, answer)
		}
	}
	if err := w.reserveBytes(); err != nil {
		unreserve(w.sends)
		return errCommit(fault.Full, err)
	}
	return nil
}

func errCommit(kind fault.Kind, cause error) error {
	return fault.New(kind, "the commit failed, and nothing was sent or acked: %v", cause)
}

func unreserve(sends []txSend) {
	for i := range sends {
		for j, answer := range sends[i].answers {
			if q := sends[i].queues[j]; answer == admittedWithRoom {
				q.locked(func() { q.unreserve(sends[i].Message) })
			}
		}
	}
}

// claim takes the work's deliveries from their sessions and appends their outcomes.
// It takes none if one has been withdrawn: the sends must not appear while their input
// goes to another worker.
func (w *txWork) claim(settlements []settlement) ([]settlement, error) {
	clients := make([]*Client, 0, 1)
	for _, t := range w.parts {
		clients = append(clients, t.session.client)
	}
	slices.SortFunc(clients, func(a, b *Client) int { return cmp.Compare(a.number, b.number) })
	clients = slices.Compact(clients)
	for _, c := range clients {
		c.outbox.mu.Lock()
	}
	defer func() {
		for _, c := range clients {
			c.outbox.mu.Unlock()
		}
	}()
	for _, t := range w.parts {
		if t.withdrawn != 0 {
			return settlements, errCommit(fault.RolledBack,
				fmt.Errorf("delivery %d had been withdrawn, and its message is delivered again", t.withdrawn))
		}
	}
	for _, t := range w.parts {
		list := &t.session.unsettled
		for _, decision := range t.decisions {
			d := list.find(decision.tag)
			if w.retried != nil && d.consumer.spec.RetriesItself {
				*w.retried = append(*w.retried, *d)
			}
			settlements = append(settlements, list.take(d, decision.outcome, decision.errorName))
		}
		list.trim()
		t.decisions, t.decided = t.decisions[:0], true
	}
	return settlements, nil
}
