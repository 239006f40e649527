// Package v091 serves AMQP 0-9-1, with RabbitMQ's extensions, by translating
// frames into calls on core. It is not offered as Go API.
//
// A connection and its channels belong to the reader goroutine, which answers
// through core.Client.Reply so that no answer overtakes earlier work. Only
// the types in deliver.go run on the writer goroutine, and all that they share
// with the reader is one flag for each consumer. The package has no locks.
package v091

import (
	"runtime"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
)

// Options configure the adapter.
type Options struct {
	Version string // the broker's version, as clients are told it
}

// Protocol describes AMQP 0-9-1 to a protocol.Port.
func Protocol(o Options) protocol.Protocol {
	return protocol.Protocol{
		Name:      "AMQP",
		Greetings: []protocol.Greeting{{Text: wire.ProtocolHeader}, {Text: legacyProtocolHeader}},
		NewAdapter: func(d *protocol.Driver) protocol.Adapter {
			return &connection{
				driver: d, conn: d.Conn(), out: output{conn: d.Conn()}, limits: new(d.Broker().Limits()),
				brokerVersion: o.Version, channels: map[uint16]*channel{},
			}
		},
		Refusal: func(reason error) []byte {
			return wire.AppendMethod(nil, 0, raise(wire.NotAllowed, "%v", reason).connectionClose())
		},
	}
}

func serverProperties(b *core.Broker, version string) props.Table {
	var capabilities props.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack",
		capCancelNotify, capBlocked, "consumer_priorities",
		capAuthFailureClose, "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.Append(name, props.Bool(true))
	}
	return props.Table(nil).
		Append("capabilities", props.Nested(capabilities)).
		Append("cluster_name", props.String("cairn")).
		Append("copyright", props.String("The Cairn authors")).
		Append("information", props.String("A message broker for AMQP 0-9-1 and STOMP")).
		Append("platform", props.String("Go/"+runtime.GOOS)).
		Append("product", props.String("Cairn")).
		Append("version", props.String(version)).
		Append(core.IDProperty, props.String(b.ID())).
		Append(core.BridgeOrigins, props.String("true"))
}

// The capabilities that a client announces too.
const (
	capCancelNotify     = "consumer_cancel_notify"
	capBlocked          = "connection.blocked"
	capAuthFailureClose = "authentication_failure_close"
)

// traits is what a client's properties say about how to serve it.
type traits struct {
	cancelNotify     bool
	blockedNotify    bool
	authFailureClose bool
	// liveQos makes a per-consumer basic.qos reach running consumers. Celery's
	// client expects that of every server that is not named RabbitMQ, and
	// otherwise stalls behind tasks that wait for their countdown.
	liveQos bool
}

func traitsOf(clientProperties props.Table) traits {
	value, _ := clientProperties.Get("capabilities")
	capabilities, _ := value.Table()
	has := func(name string) bool {
		v, _ := capabilities.Get(name)
		set, _ := v.Bool()
		return set
	}
	return traits{
		cancelNotify:     has(capCancelNotify),
		blockedNotify:    has(capBlocked),
		authFailureClose: has(capAuthFailureClose),
		liveQos:          textField(clientProperties, "product") == "py-amqp",
	}
}

// textField is empty unless t has a string of that name.
func textField(t props.Table, name string) string {
	v, _ := t.Get(name)
	text, _ := v.Str()
	return text
}
