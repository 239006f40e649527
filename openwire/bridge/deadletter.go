package bridge

import (
	"bytes"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
)

// withDeath gives one of ActiveMQ's dead letters the header x-death, by which a migration
// lets it be replayed to the queue that it failed in. Any other message stays as it is.
// The header is part of the id that the target stores, so each delivery must get the same.
func withDeath(m *core.Message, delivered *wire.Message) *core.Message {
	cause, dead := delivered.Properties.Get("dlqDeliveryFailureCause")
	_, hasHistory := delivered.Properties.Get("x-death")
	if !dead || hasHistory || delivered.OriginalDestination.Kind != wire.TypeQueue {
		return m
	}
	reason, queue := "rejected", props.String(delivered.OriginalDestination.Name.String())
	if bytes.Contains(cause.Data, []byte("Message Expired")) {
		reason = "expired"
	}
	death := props.Table(nil).Append("count", props.Int64(1)).Append("reason", props.String(reason)).Append("queue", queue).
		Append("exchange", props.String("")).Append("routing-keys", props.List(nil).Append(queue).Value())
	return m.WithHeaders(props.Table(nil).Append("x-death", props.List(nil).Append(props.Nested(death)).Value()))
}
