package bridge

import (
	"strconv"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
)

const modePersistent = 2

// received gives a delivery in the bridge's terms. A Cairn has added its JMS headers.
func received(d *wire.BasicDeliver, c content, fromCairn bool) corebridge.Message {
	m := corebridge.Message{
		Message: &core.Message{Timestamp: time.Now().UnixMilli(), Exchange: d.Exchange, RoutingKey: d.RoutingKey, Props: c.props, Body: c.body},
		Tag:     d.DeliveryTag,
	}
	var v props.View
	if m.Unreadable = v.Parse(c.props); m.Unreadable == nil {
		m.Unreadable = v.Headers.Validate(props.MaxDepth)
	}
	if m.Unreadable != nil {
		return m
	}
	m.Priority, m.HasPriority, m.Persistent = v.Priority, v.Has(props.HasPriority), v.DeliveryMode == modePersistent
	if fromCairn {
		id, _ := v.Headers.Get("JMSMessageID")
		accepted, _ := v.Headers.Get("JMSTimestamp")
		m.Identity, _ = id.Str()
		m.Timestamp, _ = accepted.Int()
		v.Headers = v.Headers.Without("JMSMessageID", "JMSTimestamp", "JMSDestination")
		m.Props = v.AppendTo(make([]byte, 0, len(c.props)))
	} else {
		m.Identity = string(v.MessageID)
	}
	if v.Has(props.HasExpiration) {
		if ttl, err := strconv.ParseInt(string(v.Expiration), 10, 64); err == nil {
			m.Expires = m.Timestamp + min(ttl, settings.MaxDuration)
		}
	}
	return m
}

// deductWait takes from a message's lifetime the time that it has waited in a
// RabbitMQ, if that stamps its arrivals. By a stamp that is wrong or was copied from
// an earlier message, this one might have expired already: it then keeps its whole lifetime.
func deductWait(m *core.Message) {
	var v props.View
	if m.Expires == 0 || v.Parse(m.Props) != nil {
		return
	}
	stamp, _ := v.Headers.Get("timestamp_in_ms")
	arrived, stamped := stamp.Int()
	if waited := m.Timestamp - arrived; stamped && waited > 0 && waited < m.Expires-m.Timestamp {
		m.Expires -= waited
	}
}
