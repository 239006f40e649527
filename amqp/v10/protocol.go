// Package v10 serves AMQP 1.0, with its JMS mapping and RabbitMQ 4's extensions, by
// translating frames into calls on core. It is not offered as Go API.
//
// A connection, its sessions and their links belong to the reader goroutine, which answers
// through core.Client.Reply so that no answer overtakes earlier work. A link is named for
// the broker's side of it: messages come in on an inbound one, and leave on an outbound one.
//
// Only the writer goroutine knows how many transfers have left, so it writes every flow,
// and keeps to the client's window. Its state is in window.go and deliver.go. It shares a
// few atomic numbers with the reader, and numbering.go, which has the package's one lock.
package v10

import (
	"cmp"
	"slices"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/protocol"
)

// Options configure the adapter.
type Options struct {
	Version string // the broker's version, as clients are told it
	Node    string // its name in a cluster
	// IdleTimeout is how long a client may be silent; 0 is a minute. As the specification
	// advises, clients are told half of it.
	IdleTimeout time.Duration
}

// Protocol describes AMQP 1.0 to a protocol.Port.
func Protocol(o Options) protocol.Protocol {
	o.Node, o.IdleTimeout = cmp.Or(o.Node, "cairn"), cmp.Or(o.IdleTimeout, time.Minute)
	return protocol.Protocol{
		Name:         "AMQP 1.0",
		Greetings:    []protocol.Greeting{{Text: wire.HeaderSASL}, {Text: wire.HeaderAMQP}},
		Subprotocols: []string{"amqp"},
		NewAdapter: func(d *protocol.Driver) protocol.Adapter {
			d.Conn().SendOnlyBinary()
			return &connection{
				driver: d, conn: d.Conn(), options: &o, limits: new(d.Broker().Limits()),
				out: output{conn: d.Conn(), frameMax: wire.MinFrameSize}, sessions: map[uint16]*session{}, receiving: map[*inbound]struct{}{},
			}
		},
		Refusal: func(reason error) []byte {
			return slices.Concat([]byte(wire.HeaderSASL),
				wire.AppendFrame(nil, 0, &wire.SASLMechanisms{Mechanisms: mechanismsFor(protocol.Peer{})}),
				wire.AppendFrame(nil, 0, &wire.SASLOutcome{Code: wire.SASLSysTemporary, AdditionalData: []byte(reason.Error())}))
		},
	}
}
