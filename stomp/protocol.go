// Package stomp is the STOMP 1.0, 1.1 and 1.2 adapter, for RabbitMQ's and
// ActiveMQ's dialects at once. It translates frames to calls on core, which
// owns every rule about queues, acks and transactions. It is not offered as Go
// API.
//
// A connection is one core session, and belongs to the reader goroutine, on
// which protocol.Driver calls it. Only the sinks in deliver.go run on the writer
// goroutine: they own the write buffer, and read only those parts of a
// subscription that never change.
package stomp

import (
	"fmt"

	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

// Dialect decides the few points on which the two dialects cannot both be served.
type Dialect uint8

const (
	// DialectDefault redelivers after a NACK, makes messages persistent unless
	// they say otherwise, and always sends content-length.
	DialectDefault Dialect = iota
	// DialectActiveMQ sends a NACKed message to ActiveMQ.DLQ, makes messages
	// transient unless they say otherwise, and leaves content-length off text and
	// redelivered off a first delivery.
	DialectActiveMQ
)

// ParseDialect reads the dialect setting. Empty is the default.
func ParseDialect(text string) (Dialect, error) {
	switch text {
	case "", "default", "rabbitmq":
		return DialectDefault, nil
	case "activemq":
		return DialectActiveMQ, nil
	}
	return 0, fmt.Errorf(`unknown STOMP dialect %q: use "default" or "activemq"`, text)
}

// Options configure the adapter.
type Options struct {
	Version string // of the broker, for the CONNECTED frame
	Dialect Dialect
}

// The bounds on what one client can make the adapter keep. Core's limits bound
// the rest: frame sizes, subscriptions and the size of a transaction.
const (
	maxLoginBytes    = protocol.MaxLoginBytes // the headers of CONNECT, and again its body
	maxHeaderCount   = 10_000
	maxIDLength      = 1024 // of a subscription or a transaction
	maxTransactions  = 1024 // open at once
	maxCachedTargets = 256
)

// Protocol describes STOMP to a protocol.Port.
func Protocol(o Options) protocol.Protocol {
	return protocol.Protocol{
		Name:         "STOMP",
		Greetings:    []protocol.Greeting{{Text: "CONNECT"}, {Text: "STOMP"}},
		Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp"},
		NewAdapter: func(d *protocol.Driver) protocol.Adapter {
			return &connection{
				driver: d, broker: d.Broker(), conn: d.Conn(),
				brokerVersion: o.Version, activeMQ: o.Dialect == DialectActiveMQ,
			}
		},
		Refusal: func(reason error) []byte {
			return append(appendError(nil, wire.V10, codeAccessRefused, reason.Error(), nil), '\n')
		},
	}
}
