package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/stomp/wire"
)

// checkHeaders refuses a message with a header that a frame cannot hold as it is.
func (t *target) checkHeaders(m *core.Message) error {
	var v props.View
	_ = v.Parse(m.Props) // the bridge has just encoded them
	// These are the bytes for which each version has no escape.
	lacking := [...]string{wire.V10: "\x00\r\n", wire.V11: "\x00", wire.V12: "\x00"}[t.version]
	const remedy = "which STOMP cannot carry: use an amqp:// URL"
	for _, text := range [...][]byte{v.ContentType, v.ContentEncoding, v.CorrelationID, v.ReplyTo, v.MessageID, v.Type, v.AppID} {
		if bytes.ContainsAny(text, lacking) {
			return fmt.Errorf("the property %q has a control character, %s", text, remedy)
		}
	}
	for name, value := range v.Headers.All() {
		text, _ := value.Raw()
		switch {
		case len(name) == 0:
			return errors.New("a header has no name, " + remedy)
		case bytes.ContainsAny(name, lacking) || bytes.ContainsAny(text, lacking):
			return fmt.Errorf("the header %q has a control character, %s", name, remedy)
		}
	}
	return nil
}

// appendHeaders writes those of a MESSAGE, except what a broker adds itself.
func (t *target) appendHeaders(original *core.Message) {
	m := *original
	var v props.View
	_ = v.Parse(m.Props) // the bridge has just encoded them
	if t.renameReserved(&v, m.Untyped()) {
		m.Props = v.AppendTo(nil)
	}
	t.lines = t.outbound.Append(t.lines[:0], &core.Delivery{Message: &m}, &t.receiver)
	for line := range bytes.Lines(t.lines) {
		name, _, _ := bytes.Cut(line, []byte(":"))
		keep := true
		switch string(name) {
		case "destination", "message-id", "redelivered", "JMSXDeliveryCount":
			keep = false
		case "priority":
			if keep = m.HasPriority; keep && t.product != activeMQ { // Outbound caps it at JMS's 9
				t.buf, keep = wire.AppendIntHeader(t.buf, "priority", int64(m.Priority)), false
			}
		case "timestamp":
			if t.product == rabbitMQ && !m.Untyped() { // which gives AMQP consumers the number as it is
				if keep = false; v.Has(props.HasTimestamp) {
					t.buf = wire.AppendIntHeader(t.buf, "timestamp", v.Timestamp)
				}
			}
		case "expires":
			keep = m.Expires != 0 && t.product != rabbitMQ
		case "expiration":
			keep = t.product != activeMQ
		case "persistent": // with false, RabbitMQ would make the queue transient and exclusive
			keep = m.Persistent || t.product != rabbitMQ
		}
		if keep {
			t.buf = append(t.buf, line...)
		}
	}
}

// renameReserved puts x-sender- before the name of each header that the target
// would not take for plain data, and says whether there was one.
func (t *target) renameReserved(v *props.View, fromSTOMP bool) (changed bool) {
	// Sent as it is, this address would have the target make a queue for the
	// bridge's own connection, and the reply would be lost there.
	if bytes.HasPrefix(v.ReplyTo, []byte("/temp-")) {
		v.Flags, v.Headers = v.Flags&^props.HasReplyTo, v.Headers.With(corebridge.SenderPrefix+"reply-to", props.Text(v.ReplyTo))
		changed = true
	}
	for name, value := range v.Headers.All() {
		if t.reserves(string(name), fromSTOMP) {
			v.Headers, changed = v.Headers.Without(string(name)).With(corebridge.SenderPrefix+string(name), value), true
		}
	}
	return changed
}

// reserves says whether a SEND's header of this name means something to the
// target. jms.Outbound renames those that mean something in a MESSAGE.
func (t *target) reserves(name string, fromSTOMP bool) bool {
	switch name {
	case "receipt", "transaction",
		"content-type", "content-encoding", "correlation-id", "reply-to", "amqp-message-id", "type", "app-id", "expiration":
		return true
	case "amq-msg-type":
		return !fromSTOMP // a STOMP sender meant it as the target does
	case "transformation", "JMSCorrelationID", "JMSType", "JMSPriority", "JMSDeliveryMode":
		return t.product == activeMQ || t.cairnID != "" && !fromSTOMP
	case "JMSExpiration", "JMSReplyTo":
		return t.product == activeMQ
	}
	return t.product == rabbitMQ && t.route.Destination.Kind == corebridge.Queue && shapesRabbitMQQueue(name)
}

// shapesRabbitMQQueue knows the headers with which RabbitMQ declares the queue of
// a SEND to /queue/.
func shapesRabbitMQQueue(name string) bool {
	switch name {
	case "durable", "auto-delete", "exclusive", "x-expires", "x-message-ttl":
		return true
	}
	for _, prefix := range [...]string{"x-max-", "x-dead-letter-", "x-queue-", "x-stream-"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
