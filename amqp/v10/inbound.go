package v10

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
)

const (
	// inboundCredit is how many messages a client may send ahead on a link. It is renewed
	// once half of them are durable.
	inboundCredit = 8192
	// partOverhead is about what a frame of an unfinished message takes beyond its bytes.
	partOverhead = 32
)

// node is what an inbound link's messages go to.
type node interface {
	// take acts on a message. An error rejects it.
	take(m *content.Incoming, a *arrival) (outcome wire.State, err error)
	leave()
}

// arrival is what the frames of a message say beside it.
type arrival struct {
	id      uint32
	format  uint32
	txnID   []byte
	settled bool // the client wants no answer
	// settleSecond says that the broker's answer is unsettled, and the client settles after it.
	settleSecond bool
	// givenAway says that the message's bytes are not the input's, and may be kept.
	givenAway bool
}

// inbound is a link that a client sends on.
type inbound struct {
	session      *session
	handle       uint32
	node         node
	settleSecond bool

	count     uint32 // the link's delivery-count
	creditEnd uint32 // what that is when the client's credit runs out

	arrival   arrival
	receiving bool     // more frames of it are to come
	parts     [][]byte // its frames so far
	size      int64    // of those
}

func (s *session) newInbound(a, answer *wire.Attach) (_ link, err error) {
	l := &inbound{session: s, handle: a.Handle, count: a.InitialDeliveryCount, settleSecond: a.ReceiverSettleMode == wire.SettleSecond}
	answer.MaxMessageSize = uint64(s.c.largestMessage())
	switch {
	case a.Coordinator != nil:
		l.node, answer.Coordinator = &coordinator{session: s}, &wire.Coordinator{
			Capabilities: []string{wire.LocalTransactions, wire.MultiTxnsPerSession, wire.MultiSessionsPerTxn},
		}
	case a.Target != nil && a.Target.Address == managementAddress:
		l.node, answer.Target, answer.Properties = &manager{session: s, name: a.Name}, a.Target, pairedProperties
	default:
		l.node, answer.Target, err = s.newTarget(a.Target)
		answer.OfferedCapabilities = []string{capDelayedDelivery}
	}
	return l, err
}

func (c *connection) largestMessage() int64 { return c.limits.MaxBody + int64(c.limits.MaxHeaders) }

func (l *inbound) giveCredit() {
	l.creditEnd = l.count + inboundCredit
	l.session.sendFlow(linkState{handle: wire.Some(l.handle), count: l.count, credit: inboundCredit})
}

func (l *inbound) needsCredit() bool { return int32(l.creditEnd-l.count) <= inboundCredit/2 }

func (l *inbound) flow(f *wire.Flow) {
	if l.count = f.DeliveryCount.Or(l.count); f.Echo || l.needsCredit() {
		l.giveCredit()
	}
}

func (l *inbound) leave(bool) error {
	if l.receiving { // the client may take it for sent
		l.session.c.doom(l.arrival.txnID, refuse(wire.IllegalState, "a link ended in the middle of a message"))
	}
	l.dropParts()
	l.node.leave()
	return nil
}

func (s *session) handleTransfer(body []byte) error {
	t := &s.c.transfer
	payload, err := t.Parse(body)
	if err != nil {
		return err
	}
	if s.nextIncoming++; s.nextIncoming-s.windowStart >= incomingWindow/2 {
		s.sendFlow(linkState{})
	}
	if s.recent == nil || s.recent.handle != t.Handle {
		l, err := s.link(t.Handle)
		if l == nil {
			s.c.doom(t.State.TxnID, refuse(wire.IllegalState, "a message was sent on a link that had ended"))
			return err
		}
		if s.recent, _ = l.(*inbound); s.recent == nil {
			return sessionError{refuse(wire.IllegalState, "a transfer came on link %d, on which the client is the receiver", t.Handle)}
		}
	}
	l := s.recent
	if err := l.receive(t, payload); err != nil {
		s.c.doom(l.arrival.txnID, err)
		s.detach(l.handle, err)
	} else if l.needsCredit() {
		l.giveCredit()
	}
	if !l.receiving {
		l.arrival.txnID = nil // it points into the input
	}
	return nil
}

// receive takes one frame. An error ends the link.
func (l *inbound) receive(t *wire.Transfer, payload []byte) error {
	a := &l.arrival
	if !l.receiving {
		*a = arrival{id: t.DeliveryID.Value, format: t.MessageFormat.Value, settleSecond: l.settleSecond}
		l.count++
	}
	if a.settled = a.settled || t.Settled; t.State.TxnID != nil {
		a.txnID = t.State.TxnID
	}
	if t.ReceiverSettleMode.Set {
		a.settleSecond = t.ReceiverSettleMode.Value == wire.SettleSecond
	}
	switch {
	case t.Aborted:
		l.dropParts()
		return nil
	case t.DeliveryID.Or(a.id) != a.id || !l.receiving && !t.DeliveryID.Set:
		return refuse(wire.InvalidField, "a message's first transfer must have a delivery-id, and its others the same one or none")
	case t.Resume:
		return refuse(wire.NotImplemented, "a delivery cannot be resumed: send it again, with the annotation x-dedup-id if it must not repeat")
	case t.More:
		a.txnID = bytes.Clone(a.txnID)
		return l.addPart(payload)
	case l.receiving:
		payload, a.givenAway = slices.Concat(append(l.parts, payload)...), true
		l.dropParts()
	}
	return l.deliver(payload)
}

// addPart goes by the bytes that have arrived: no size is declared.
func (l *inbound) addPart(payload []byte) error {
	c := l.session.c
	if err := c.driver.HoldPartial(int64(len(payload)) + partOverhead); err != nil {
		return err
	}
	l.receiving, l.parts, l.size = true, append(l.parts, bytes.Clone(payload)), l.size+int64(len(payload))
	c.receiving[l], c.halfSent = struct{}{}, c.halfSent+int64(len(payload))+partOverhead
	switch largest := c.largestMessage(); {
	case l.size > largest:
		return refuse(wire.MessageSizeExceeded, "a message is larger than the limit of %d bytes (max-body and max-headers)", largest)
	case c.halfSent/2 > largest:
		return refuse(wire.ResourceLimitExceeded, "partly sent messages take over %d bytes on this connection: finish one before starting more", 2*largest)
	}
	return nil
}

func (l *inbound) dropParts() {
	held := l.size + int64(len(l.parts))*partOverhead
	l.session.c.halfSent -= held
	l.session.c.driver.ReleasePartial(held)
	delete(l.session.c.receiving, l)
	l.receiving, l.parts, l.size = false, nil, 0
}

// linkError is a node's error that ends the link, and leaves the message without an outcome.
type linkError struct{ error }

func (e linkError) Unwrap() error { return e.error }

// deliver gives a whole message to the node, and answers. If the client wants no answer,
// the only way to tell it of an error is to end the link.
func (l *inbound) deliver(message []byte) error {
	s, a := l.session, &l.arrival
	var outcome wire.State
	err := s.c.incoming.Parse(message, s.c.limits.MaxNesting)
	if a.format != 0 {
		err = refuse(wire.NotImplemented, "the message-format %#x is not the standard one, 0", a.format)
	}
	if err == nil {
		outcome, err = l.node.take(&s.c.incoming, a)
	}
	if err != nil {
		if _, ends := errors.AsType[linkError](err); ends || a.settled {
			return err
		}
		s.c.doom(a.txnID, err) // JMS clients do not wait for the answer to a send in a transaction
		outcome = wire.State{Kind: wire.Rejected, Error: s.c.word(err)}
	}
	if !a.settled {
		s.answer(a, &outcome)
	}
	return nil
}

// acceptedRun is consecutive deliveries that one disposition is to accept.
type acceptedRun struct {
	first, count uint32
	txnID        []byte
	settled      bool
}

// answer tells the outcome once the message is durable.
func (s *session) answer(a *arrival, outcome *wire.State) {
	run := &s.accepted
	if outcome.Kind == wire.Accepted && run.count > 0 && a.id == run.first+run.count && run.settled != a.settleSecond && bytes.Equal(a.txnID, run.txnID) {
		run.count++
		return
	}
	s.sendAccepted()
	if outcome.Kind != wire.Accepted {
		if outcome.Kind != wire.Declared {
			outcome.TxnID = a.txnID
		}
		s.c.reply(s.channel, &wire.Disposition{Role: wire.Receiver, First: a.id, Last: a.id, Settled: !a.settleSecond, State: *outcome})
		return
	}
	*run = acceptedRun{first: a.id, count: 1, txnID: bytes.Clone(a.txnID), settled: !a.settleSecond}
	if !s.listed {
		s.listed, s.c.owing = true, append(s.c.owing, s)
	}
}

func (s *session) sendAccepted() {
	if s.accepted.count > 0 {
		s.c.client.Reply(&acceptedReply{out: s.out, run: s.accepted})
		s.accepted = acceptedRun{}
	}
}
