package bridge

import (
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

const (
	// SenderPrefix starts the new name of a sender's header whose own name means
	// something else to a protocol or to the bridge.
	SenderPrefix = "x-sender-"

	originalPrefix   = "x-original-"
	originalExchange = originalPrefix + "exchange"
	originalKey      = originalPrefix + "routing-key"
)

// renamed has the new names of the headers that a target would act on. Either
// the source has acted on them already, or it took them for data: the target
// must not delay, repeat or drop a message for them.
var renamed = map[string]string{
	"x-delay":                originalPrefix + "delay",
	"x-deliver-at":           originalPrefix + "deliver-at",
	"x-dedup-id":             originalPrefix + "dedup-id",
	"_AMQ_DUPL_ID":           originalPrefix + "dedup-id",
	"AMQ_SCHEDULED_DELAY":    originalPrefix + "delay",
	"AMQ_SCHEDULED_TIME":     originalPrefix + "AMQ_SCHEDULED_TIME",
	"AMQ_SCHEDULED_PERIOD":   originalPrefix + "AMQ_SCHEDULED_PERIOD",
	"AMQ_SCHEDULED_REPEAT":   originalPrefix + "AMQ_SCHEDULED_REPEAT",
	"AMQ_SCHEDULED_CRON":     originalPrefix + "AMQ_SCHEDULED_CRON",
	"AMQ_SCHEDULER_ACTION":   originalPrefix + "AMQ_SCHEDULER_ACTION",
	"x-deduplication-header": originalPrefix + "deduplication-header", // of RabbitMQ's plugin

	message.BridgeMessageID:      SenderPrefix + message.BridgeMessageID,
	message.BridgeLowestPriority: SenderPrefix + message.BridgeLowestPriority,
	core.BridgeExchange:          SenderPrefix + core.BridgeExchange,
	core.BridgeRoutingKey:        SenderPrefix + core.BridgeRoutingKey,
}

// copyHeaders fills c.headers with a message's headers, and renames those that
// would act at the target. It gives the values of x-bridge-path and x-death.
func (c *converter) copyHeaders(v *props.View) (path []byte, death props.Value) {
	c.headers = c.headers[:0]
	for name, value := range v.Headers.All() {
		newName := renamed[string(name)]
		switch string(name) {
		case pathHeader:
			path, _ = value.Raw()
			continue
		case "x-delivery-count", "x-acquired-count", "JMSXDeliveryCount": // they are about this delivery to the bridge
			continue
		case "CC", "BCC":
			// An array is further routing keys. Text is an ordinary header in
			// STOMP, and is refused in AMQP.
			if value.Type() == props.TypeArray || !c.target.TakesTextCC {
				newName = originalPrefix + string(name)
			}
		case "x-death":
			death = value
		}
		if newName == "" || c.keepsInMigration(name, value) {
			c.headers = c.headers.AppendEntry(name, value)
		} else {
			c.appendRenamed(v, string(name), newName, value)
		}
	}
	if v.Has(props.HasUserID) && !c.spec.Migration { // a broker takes only that of the user who publishes
		c.appendRenamed(v, "user-id", originalPrefix+"user-id", props.Text(v.UserID))
		v.Flags &^= props.HasUserID
	}
	return path, death
}

// appendRenamed uses x-sender-NAME where another header has the new name.
func (c *converter) appendRenamed(v *props.View, name, newName string, value props.Value) {
	_, inMessage := v.Headers.Get(newName)
	if _, appended := c.headers.Get(newName); inMessage || appended {
		newName = SenderPrefix + name
	}
	c.headers = c.headers.Append(newName, value)
}
