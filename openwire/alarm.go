package openwire

import (
	"bytes"

	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

// During an alarm each JMS session is an ordering scope: see protocol.Driver.Defer. A
// transaction names no session, so its steps wait if any of its commands does. What
// concerns the whole connection waits behind everything.

// connectionScope is no session's number.
const connectionScope protocol.Scope = 1 << 63

// deferCommand says whether it has put the command off. A producer with a window then
// blocks in its send, for lack of a ProducerAck.
func (c *connection) deferCommand(command wire.Command, frame []byte) bool {
	scope, tx, waits := connectionScope, wire.TransactionID{}, false
	switch command := command.(type) {
	case *wire.Message:
		scope, tx, waits = protocol.Scope(command.Producer.Session), command.Transaction, true
	case *wire.MessageAck:
		scope, tx = protocol.Scope(command.Consumer.Session), command.Transaction
	case *wire.MessagePull:
		scope = protocol.Scope(command.Consumer.Session)
	case *wire.ConsumerInfo:
		scope = protocol.Scope(command.Consumer.Session)
	case *wire.ProducerInfo:
		scope = protocol.Scope(command.Producer.Session)
	case *wire.TransactionInfo:
		tx = command.Transaction
	case *wire.RemoveInfo:
		if waits = command.Object == wire.TypeConnectionID && c.deferredTxs != nil; command.Object != wire.TypeConnectionID {
			scope = protocol.Scope(command.Session)
		}
	case *wire.DestinationInfo:
		waits = command.Remove && c.deferredTxs != nil
	case *wire.RemoveSubscriptionInfo, *wire.ConnectionInfo:
		waits = c.deferredTxs != nil
	default:
		return false
	}
	key := keyOf(&tx)
	if !waits && !c.deferredTxs[key] && (scope == connectionScope || !c.driver.Deferring(scope)) {
		return false
	}
	own := bytes.Clone(frame)
	c.driver.Defer(scope, len(own), func() error {
		command, _ := c.decoder.Decode(own) // as it has before
		return c.handle(command, own)
	})
	if tx.Kind != 0 {
		c.deferredTxs[key] = true
	}
	return true
}

// SetBlocked implements protocol.Adapter. OpenWire has no command for it.
func (c *connection) SetBlocked(reason string) {
	if c.deferredTxs = nil; reason != "" {
		c.deferredTxs = map[transactionKey]bool{}
	}
}

// StopAutoAck implements protocol.Adapter. Every OpenWire consumer acknowledges.
func (*connection) StopAutoAck() {}
