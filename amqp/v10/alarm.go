package v10

import (
	"bytes"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
)

// During an alarm each session is an ordering scope: see protocol.Driver.Defer.

// mustDefer says whether f is part of a publish, or comes after one on its session. A
// commit, a management request and a control verb are none: each may be what frees the disk.
func (c *connection) mustDefer(f wire.Frame) bool {
	kind := f.Descriptor()
	if c.driver.Deferring(protocol.Scope(f.Channel)) {
		return len(f.Body) > 0 && kind != wire.DescClose // the driver puts that off
	}
	s := c.sessions[f.Channel]
	if s == nil || kind != wire.DescTransfer {
		return false
	}
	if _, err := c.transfer.Parse(f.Body); err != nil {
		return false
	}
	l, ok := s.links[c.transfer.Handle].(*inbound)
	if !ok {
		return false
	}
	t, publishes := l.node.(*target)
	return publishes && (t.anonymous || t.address.To[0].Exchange != core.ControlExchange)
}

func (c *connection) deferFrame(f wire.Frame) {
	f.Body = bytes.Clone(f.Body)
	c.driver.Defer(protocol.Scope(f.Channel), len(f.Body), func() error { return c.handleFrame(f) })
	p, _, _ := wire.ParsePerformative(f.Body) // an error is reported in the frame's turn
	c.holdCommit(transactionOf(p))
	s := c.sessions[f.Channel]
	if s == nil {
		return
	}
	switch p := p.(type) {
	case *wire.Transfer:
		if l, ok := s.links[p.Handle].(*inbound); ok {
			c.holdCommit(l.arrival.txnID) // an earlier frame of the message may have named it
		}
	case *wire.Detach: // a client drops what arrives on a link that it has ended
		stopIfSettled(s.links[p.Handle])
	case *wire.End:
		s.stopSettled()
	}
}

// holdCommit defers the session of a transaction's coordinator, so that its commit cannot
// pass its work on another session.
func (c *connection) holdCommit(txnID []byte) {
	if t := c.transaction(txnID); t != nil {
		if scope := protocol.Scope(t.coordinator.session.channel); !c.driver.Deferring(scope) {
			c.driver.Defer(scope, 0, func() error { return nil })
		}
	}
}

// SetBlocked implements protocol.Adapter. This protocol has no frame for it: a sender's
// outcomes and credit just wait.
func (c *connection) SetBlocked(string) {}

// StopAutoAck implements protocol.Adapter.
func (c *connection) StopAutoAck() {
	for _, s := range c.sessions {
		s.stopSettled()
	}
}

func (s *session) stopSettled() {
	for _, l := range s.links {
		stopIfSettled(l)
	}
}

// stopIfSettled ends the deliveries that would be lost if the client has stopped listening.
func stopIfSettled(l link) {
	if out, ok := l.(*outbound); ok && out.out.settled && out.consumer != nil {
		out.stopped = true
		out.consumer.Cancel()
	}
}
