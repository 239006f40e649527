// Package openwire is the adapter for ActiveMQ's own protocol, versions 10 to 12, and so
// for its JMS clients. It translates commands to calls on core, which owns every rule
// about queues, acks and transactions. It is not offered as Go API.
//
// A connection is one core session, whatever its JMS sessions, because its transactions
// and the numbers of its deliveries span those. It belongs to the reader goroutine. The
// sinks of deliver.go and the replies run on the writer goroutine.
package openwire

import (
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

// Options configure the adapter.
type Options struct {
	Version string // of the broker, for its name in BrokerInfo
}

// The bounds on what one client can make the adapter keep. Core's limits bound the rest.
const (
	maxLoginFrame = 64 << 10
	// frameOverhead is what a frame may have beside a body and properties.
	frameOverhead   = 512 << 10
	maxIDLength     = 1024 // of a connection, a client or a subscription
	maxCauseLength  = 4096 // of a poison ack; a longer one is cut
	maxTransactions = 4096 // open at once
)

// deadLetterQueue takes what a client gives up on, if its queue names no place.
const deadLetterQueue = "ActiveMQ.DLQ"

// Protocol describes OpenWire to a protocol.Port.
func Protocol(o Options) protocol.Protocol {
	return protocol.Protocol{
		Name:      "OpenWire",
		Greetings: []protocol.Greeting{{Offset: wire.PrefixSize, Text: "\x01" + wire.Magic}}, // a WireFormatInfo
		NewAdapter: func(d *protocol.Driver) protocol.Adapter {
			return &connection{driver: d, broker: d.Broker(), conn: d.Conn(), brokerVersion: o.Version}
		},
		Refusal: func(reason error) []byte {
			greeting := wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0))
			return wire.Append(greeting, &wire.ConnectionError{Exception: exception(classIO, reason)})
		},
	}
}
