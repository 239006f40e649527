package openwire

import (
	"bytes"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/openwire/wire"
)

// BridgeConnection begins the id of a bridge's connection. A Cairn knows a bridge's
// consumer by it, and takes the client id for the bridge's name.
const BridgeConnection = "ID:cairn-bridge-"

// bridgeName is "" unless the client is a bridge.
func (c *connection) bridgeName() string {
	if !bytes.HasPrefix(c.id, []byte(BridgeConnection)) {
		return ""
	}
	return c.client.ClientID()
}

// Received checks another broker's delivery as a client's send is checked, and gives it
// as it would be stored, without an exchange and a key. The body is borrowed from m.
func Received(m *wire.Message, limits *core.Limits) (*core.Message, error) {
	if err := checkMessage(m, limits); err != nil {
		return nil, err
	}
	const usualFields = 256
	return &core.Message{
		Encoding: message.OpenWire, Props: m.AppendHead(make([]byte, 0, usualFields+len(m.Properties))), Body: m.Content,
		Expires: max(m.Expiration, 0), SentAt: m.Timestamp, Priority: m.Priority, HasPriority: true, Persistent: m.Persistent,
	}, nil
}

// ToSend gives a message in any encoding as a consumer would get it, less what is about
// one delivery. The sender is to give it a producer and a destination.
func ToSend(stored *core.Message) (m wire.Message) {
	if stored.Encoding == message.OpenWire {
		restore(&m, stored)
	} else {
		convert(&m, stored)
	}
	m.Expiration, m.Persistent = stored.Expires, stored.Persistent
	m.RedeliveryCounter, m.FirstInGroup, m.BrokerIn, m.BrokerOut = 0, false, 0, 0
	return m
}
