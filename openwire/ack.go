package openwire

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/openwire/wire"
)

var outcomes = [...]core.Outcome{
	wire.AckDelivered: core.Received, wire.AckPoison: core.GivenUp, wire.AckConsumed: core.Accepted, wire.AckRedelivered: core.Retried,
	wire.AckIndividual: core.Accepted, wire.AckUnmatched: core.Released, wire.AckExpired: core.Expired,
}

var errStaleAck = fault.New(fault.RolledBack, "it acknowledges a message that the consumer no longer holds, and that is delivered again")

// ack settles deliveries. An ack of what the consumer does not hold is normal after a
// reconnection, and means nothing, except that its transaction must not commit.
func (c *connection) ack(a *wire.MessageAck) error {
	c.replay.end()
	if int(a.Kind) >= len(outcomes) {
		return fault.New(fault.Invalid, "an ack has the unknown kind %d", a.Kind)
	}
	k, outcome := c.consumers.get(a.Consumer.Session, a.Consumer.Value), outcomes[a.Kind]
	consumes := outcome == core.Accepted
	switch {
	case k == nil:
	case k.browses:
		outcome = core.Accepted // which frees its prefetch, and takes nothing from the queue
	case isSuppression(a):
		k.suppress(a)
		return nil
	case consumes && k.suppressed != nil:
		k.resolveSuppressed(a)
	}
	if a.Transaction.Kind == 0 || !consumes || k != nil && k.browses {
		if k != nil {
			k.settleNow(a, outcome)
		}
		return nil
	}
	t, err := c.transactionOf(&a.Transaction)
	if err == nil && t.tx != nil {
		if t.hasAcks, err = true, errStaleAck; k != nil {
			err = k.settle(a, outcome, t.tx)
		}
	}
	return c.failInTransaction(&a.Header, &a.Transaction, err)
}

func (k *consumer) settleNow(a *wire.MessageAck, outcome core.Outcome) {
	switch {
	case outcome == core.Received:
		k.noteCarried(a)
		k.noteReceived(&a.Last)
	case (outcome == core.GivenUp || outcome == core.Retried) && k.connection.replay.reconnected && k.connection.namesEarlierCopy(a):
		k.failEarlierCopy(a)
	case k.settle(a, outcome, nil) != nil && a.Count > 1:
		// The client has its messages in another order, so only the ends are certain.
		for _, end := range [...]wire.MessageID{a.First, a.Last} {
			_ = k.settle(&wire.MessageAck{Last: end, Count: 1, Cause: a.Cause}, outcome, nil)
		}
	}
}

// noteReceived frees the prefetch of all that came up to a message.
func (k *consumer) noteReceived(id *wire.MessageID) {
	last, ok := k.tagOf(id)
	if !ok || last <= k.receivedUpTo {
		return
	}
	for _, s := range k.sources {
		_ = k.connection.session.Settle(core.Between(k.receivedUpTo+1, last).Of(s.core), core.Received, "", nil) // no such range is refused
	}
	k.receivedUpTo = last
}

func (k *consumer) settle(a *wire.MessageAck, outcome core.Outcome, tx *core.Tx) error {
	ranges, err := k.rangesOf(a, tx != nil)
	if err != nil {
		return err
	}
	var cause string
	if outcome == core.GivenUp && a.Cause.Class != nil {
		cause = causeOf(a.Cause)
	}
	for _, r := range ranges {
		for _, s := range k.sources {
			if err := k.connection.session.Settle(r.Of(s.core), outcome, cause, tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// rangesOf never covers more deliveries than the client has counted. They are valid until
// the next call.
func (k *consumer) rangesOf(a *wire.MessageAck, inTransaction bool) ([]core.Range, error) {
	last, ok := k.tagOf(&a.Last)
	if !ok {
		return nil, errStaleAck
	}
	first := last
	if a.Count > 1 && a.Kind != wire.AckIndividual {
		if k.pruneCarried(); len(k.carried) > 0 {
			return k.withCarried(last, int(a.Count))
		}
		// Between the ends of an earlier connection's range, this one may have other messages.
		if k.connection.namesEarlierCopy(a) {
			return nil, k.refuseRange(inTransaction)
		}
		first, _ = k.connection.out.tagOf(a.First.BrokerSequence)
	}
	first, last = min(first, last), max(first, last)
	if inTransaction && a.Kind != wire.AckIndividual && !k.holdsAll(a, first, last) {
		return nil, k.refuseRange(inTransaction)
	}
	// Outside a transaction its last delivery may be gone, and the others are settled all the same.
	if k.lastRange[0] = core.Between(first, last).AtMost(int(a.Count)); inTransaction {
		k.lastRange[0] = core.Through(first, last).AtMost(int(a.Count))
	}
	return k.lastRange[:], nil
}

// refuseRange makes a transacted client reconnect. It would otherwise retry from its own memory,
// with the same range, until it gave the messages up.
func (k *consumer) refuseRange(inTransaction bool) error {
	k.connection.outOfStep = k.connection.outOfStep || inTransaction
	return errStaleAck
}

// openTags gives, in no order, the consumer's deliveries in a range that can still be settled.
func (k *consumer) openTags(first, last uint64) (tags []uint64) {
	for _, s := range k.sources {
		tags = slices.AppendSeq(tags, maps.Keys(k.connection.session.OpenSinks(core.Between(first, last).Of(s.core))))
	}
	return tags
}

// tagOf finds a delivery by the sequence number that this connection gave it. After a
// reconnection a client may name it by an earlier connection's, and the id then decides.
func (k *consumer) tagOf(id *wire.MessageID) (uint64, bool) {
	c := k.connection
	if tag, ours := c.out.tagOf(id.BrokerSequence); ours {
		return tag, true
	}
	text := id.AppendJMS(nil)
	for _, s := range k.sources {
		if tag, found := c.session.FindTag(text, s.core); found {
			return tag, true
		}
	}
	return 0, false
}
