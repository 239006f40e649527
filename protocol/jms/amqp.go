package jms

import (
	"bytes"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// AMQPProps gives the property block of a delivery to an AMQP client. On the
// first delivery of what AMQP sent, and without jmsHeaders, that is the sender's
// own block. Any other is built in scratch, and is valid until the next call.
func AMQPProps(scratch *[]byte, d *core.Delivery, jmsHeaders bool) props.Block {
	if !d.Message.Untyped() && !d.Redelivered && d.Count <= 1 && !jmsHeaders {
		return d.Message.Props
	}
	return buildAMQPProps(scratch, d, jmsHeaders)
}

// buildAMQPProps puts the parts that it makes at the start of scratch, and the
// block after them.
func buildAMQPProps(scratch *[]byte, d *core.Delivery, jmsHeaders bool) props.Block {
	m := d.Message
	var view props.View
	if view.Parse(m.Props) != nil {
		return m.Props
	}
	buf := emptied(*scratch, keptBytes)
	if m.Untyped() {
		buf = fromSTOMP(buf, &view, m)
	}
	if m.Untyped() || jmsHeaders {
		showQueueDefaults(&view, m)
	}
	if jmsHeaders || d.Redelivered || d.Count > 1 {
		buf = addBrokerHeaders(buf, &view, d, jmsHeaders)
	}
	start := len(buf)
	*scratch = view.AppendTo(buf)
	return (*scratch)[start:]
}

// fromSTOMP respells the fields that the two protocols spell differently.
func fromSTOMP(buf []byte, view *props.View, m *core.Message) []byte {
	if !view.Has(props.HasTimestamp) {
		view.Flags |= props.HasTimestamp
		view.Timestamp = m.Timestamp / 1000
	}
	if view.Has(props.HasReplyTo) {
		view.ReplyTo = amqpReplyTo(view.ReplyTo)
	}
	if m.Expires != 0 && !view.Has(props.HasExpiration) {
		start := len(buf)
		buf = m.AppendTimeToLive(buf)
		view.Flags |= props.HasExpiration
		view.Expiration = buf[start:]
	}
	return buf
}

func showQueueDefaults(view *props.View, m *core.Message) {
	if m.HasPriority && !view.Has(props.HasPriority) {
		view.Flags |= props.HasPriority
		view.Priority = m.Priority
	}
	if m.Persistent || view.Has(props.HasDeliveryMode) {
		view.Flags |= props.HasDeliveryMode
		view.DeliveryMode = deliveryMode(m.Persistent)
	}
}

var brokerHeaders = []string{"JMSXDeliveryCount", "x-delivery-count", "JMSMessageID", "JMSTimestamp", "JMSDestination"}

// RenameSendersJMSHeaders gives d with x-sender- before a sender's own
// JMSMessageID, JMSTimestamp and JMSDestination. A bridge needs the broker's
// headers of those names, which would replace the sender's, and must lose nothing.
func RenameSendersJMSHeaders(d *core.Delivery) *core.Delivery {
	var view props.View
	if !bytes.Contains(d.Message.Props, []byte("JMS")) || view.Parse(d.Message.Props) != nil {
		return d
	}
	for _, name := range brokerHeaders[2:] {
		if value, has := view.Headers.Get(name); has {
			view.Headers = view.Headers.Without(name).With(senderPrefix+name, value)
		}
	}
	renamed, m := *d, *d.Message
	renamed.Message, m.Props = &m, view.AppendTo(nil)
	return &renamed
}

// addBrokerHeaders replaces any header that the sender gave the same name.
func addBrokerHeaders(buf []byte, view *props.View, d *core.Delivery, jmsHeaders bool) []byte {
	m := d.Message
	replaced := brokerHeaders[:2]
	var id, destination []byte
	if jmsHeaders {
		replaced = brokerHeaders
		start := len(buf)
		buf = d.AppendID(buf)
		middle := len(buf)
		buf = m.AppendDestination(buf)
		id, destination = buf[start:middle], buf[middle:]
	}
	start := len(buf)
	table := view.Headers.AppendWithout(buf, replaced...).
		Append("JMSXDeliveryCount", props.Int64(int64(d.Count))).
		Append("x-delivery-count", props.Int64(int64(d.Count)-1))
	if jmsHeaders {
		timestamp := m.Timestamp
		if d.ShowsAssignedID() { // a sender that assigns the id assigns this too
			timestamp = m.SentAt
		}
		table = table.Append("JMSMessageID", props.Text(id)).
			Append("JMSTimestamp", props.Int64(timestamp)).
			Append("JMSDestination", props.Text(destination))
	}
	view.Flags |= props.HasHeaders
	view.Headers = table[start:]
	return table
}
