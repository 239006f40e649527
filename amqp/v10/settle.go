package v10

import (
	"cmp"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
)

// outcomeOf is false for a state that is no outcome.
func outcomeOf(state *wire.State) (outcome core.Outcome, errorName string, ok bool) {
	switch {
	case state.Kind == wire.Accepted:
		return core.Accepted, "", true
	case state.Kind == wire.Rejected && state.Error != nil:
		return core.Rejected, string(state.Error.Condition), true
	case state.Kind == wire.Rejected, state.Kind == wire.Modified && state.UndeliverableHere:
		return core.Rejected, "", true
	case state.Kind == wire.Modified && state.DeliveryFailed:
		return core.Failed, "", true
	}
	return core.Released, "", state.Kind == wire.Released || state.Kind == wire.Modified
}

// handleDisposition passes over deliveries that are not unsettled. Clients settle theirs
// after the link has ended, and again after a transaction has.
func (s *session) handleDisposition(body []byte) error {
	d := &s.c.disposition
	if err := d.Parse(body); err != nil || d.Role == wire.Sender { // the broker keeps nothing for a sender to settle
		return err
	}
	if int32(d.Last-d.First) < 0 { // it would otherwise wrap around, and cover every later delivery
		return refuse(wire.DecodeError, "a disposition's last delivery, %d, comes before its first, %d", d.Last, d.First)
	}
	if d.State.Annotations != nil {
		if err := s.remark(d); err != nil {
			return sessionError{err}
		}
	}
	outcome, errorName, decided := outcomeOf(&d.State)
	switch {
	case d.State.TxnID != nil && (decided || d.Settled):
		return s.settleInTransaction(d)
	case decided:
		s.c.returning = s.c.returning || outcome != core.Accepted
		s.out.ids.eachRange(d.First, d.Last, func(first, last uint64) {
			_ = s.core.Settle(core.Between(first, last), outcome, errorName, nil) // such a range cannot be refused
		})
		if !d.Settled {
			s.confirm(d.First, d.Last, d.State.Kind)
		}
	case d.Settled:
		return s.settleByDefault(d, nil)
	}
	return nil
}

// remark adds the annotations of the outcome modified to its messages.
func (s *session) remark(d *wire.Disposition) error {
	headers, err := content.Annotations(d.State.Annotations, s.c.limits.MaxNesting)
	s.out.ids.eachRange(d.First, d.Last, func(first, last uint64) {
		if err == nil && len(headers) > 0 {
			err = s.core.Remark(core.Between(first, last), headers)
		}
	})
	return err
}

// confirm settles deliveries for a client that waits for the broker to, once their
// outcome is durable.
func (s *session) confirm(first, last uint32, outcome wire.StateKind) {
	s.c.reply(s.channel, &wire.Disposition{Role: wire.Sender, First: first, Last: last, Settled: true, State: wire.State{Kind: outcome}})
}

// settleByDefault gives each delivery the default outcome of its link. Only tx can make it fail.
func (s *session) settleByDefault(d *wire.Disposition, tx *core.Tx) (err error) {
	s.c.returning = true
	s.out.ids.eachRange(d.First, d.Last, func(first, last uint64) {
		for tag, sink := range s.core.OpenSinks(core.Between(first, last)) {
			err = cmp.Or(err, s.core.Settle(core.Between(tag, tag), sink.(*outbound).defaultOutcome, "", tx))
		}
	})
	return err
}

func (s *session) settleInTransaction(d *wire.Disposition) error {
	t := s.c.transaction(d.State.TxnID)
	if t == nil {
		open := false
		s.out.ids.eachRange(d.First, d.Last, func(first, last uint64) { open = open || len(s.core.OpenSinks(core.Between(first, last))) > 0 })
		if open {
			return sessionError{errUnknownTransaction(d.State.TxnID)}
		}
		return nil
	}
	p, err := t.partOn(s)
	if err == nil {
		err = p.settle(d)
	}
	if err != nil {
		t.doom(err)
	}
	return nil
}

// settle makes the commit fail if a delivery has gone back to its queue meanwhile: the
// transaction's sends must not appear while their input goes to another worker.
func (p *part) settle(d *wire.Disposition) (err error) {
	s := p.session
	outcome, errorName, decided := outcomeOf(&d.State)
	if !decided {
		err = s.settleByDefault(d, p.tx)
	}
	missing := int64(d.Last-d.First) + 1
	s.out.ids.eachRange(d.First, d.Last, func(first, last uint64) {
		if decided {
			err = cmp.Or(err, s.core.Settle(core.Between(first, last), outcome, errorName, p.tx))
		}
		missing -= int64(p.tx.CountSettled(core.Between(first, last)))
	})
	if err == nil && missing > 0 {
		return refuse(wire.TransactionRollback, "it settles a delivery that had been withdrawn or settled outside it, so its message may go to another consumer")
	}
	if err == nil && !d.Settled {
		p.unsettled = append(p.unsettled, unsettledRange{d.First, d.Last, d.State.Kind})
	}
	return err
}
