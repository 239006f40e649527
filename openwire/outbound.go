package openwire

import (
	"cmp"
	"math"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/jms"
)

// failureCause is ActiveMQ's property for what Cairn's x-error says.
const failureCause = "dlqDeliveryFailureCause"

// restore fills m with what an OpenWire client has sent, and the broker's edits.
func restore(m *wire.Message, stored *core.Message) {
	_ = m.Join(stored.Props, stored.Body) // it was checked when it was accepted
	m.Header, m.Transaction, m.Priority = wire.Header{}, wire.TransactionID{}, stored.Priority
	if stored.IsFiring() {
		identify(m, stored)
		m.Timestamp = stored.SentAt
	} else if stored.Move() != 0 {
		// Two copies of a message can meet in an error queue, and a failover: client
		// would drop the second if its producer and sequence were the same.
		m.ID.Text = wire.FromUTF8(m.ID.AppendJMS(nil))
		m.ID.Producer.Value = int64(stored.Move() >> 1)
	}
	added, hidden := stored.EditedHeaders()
	if len(added)+len(hidden) == 0 {
		return
	}
	sent := m.Properties
	m.Properties = nil
	_, hasCause := added.Get("x-error")
	for name, value := range sent.All() {
		_, isHidden := hidden.Get(name.String())
		if _, isReplaced := added.Get(name.String()); !isHidden && !isReplaced && (!hasCause || string(name) != failureCause) {
			m.Properties = m.Properties.Append(name, value)
		}
	}
	for name, value := range added.All() {
		addProperty(m, name, value, stored)
	}
}

func copyOf(m wire.Map) (c wire.Map) {
	for name, value := range m.All() {
		c = c.Append(name, value)
	}
	return c
}

// convert fills m with what another protocol's client has sent.
func convert(m *wire.Message, stored *core.Message) {
	v := stored.View()
	*m = wire.Message{Priority: uint8(stored.JMSPriority()), Timestamp: cmp.Or(stored.SentAt, stored.Timestamp)}
	if stored.SentAt == 0 && v.Has(props.HasTimestamp) {
		m.Timestamp = min(max(v.Timestamp, 0), math.MaxInt64/1000) * 1000
	}
	identify(m, stored)
	if queue := stored.FailedIn(); queue != "" {
		m.OriginalDestination = place{wire.TypeQueue, queue}.onWire()
	}
	for _, field := range [...]struct {
		flag  props.Flags
		name  string
		value []byte
	}{
		{props.HasCorrelationID, "x-correlation-id", v.CorrelationID}, {props.HasType, "x-type", v.Type}, {props.HasReplyTo, "x-reply-to", v.ReplyTo},
		{props.HasContentType, propertyContentType, v.ContentType}, {props.HasContentEncoding, "content-encoding", v.ContentEncoding},
		{props.HasAppID, "app-id", v.AppID}, {props.HasMessageID, "amqp-message-id", v.MessageID},
	} {
		if v.Has(field.flag) && (field.flag != props.HasMessageID || !v.SenderAssignsID) && !setField(m, field.name, field.value) {
			addProperty(m, []byte(field.name), props.Text(field.value), stored)
		}
	}
	if v.Has(props.HasUserID) {
		m.UserID = wire.FromUTF8(v.UserID)
	}
	for name, value := range v.Headers.All() {
		// A header holds a field that is too long for its property.
		if text, _ := value.Raw(); len(text) <= props.MaxShortString || !setField(m, string(name), text) {
			addProperty(m, name, value, stored)
		}
	}
	setBody(m, jms.BodyOf(stored, &v.View))
}

// identify makes the broker's id a message's producer and sequence, by which a failover: client
// finds repeats.
func identify(m *wire.Message, stored *core.Message) {
	m.Producer = wire.ProducerID{Connection: core.MessageID{Epoch: stored.ID.Epoch}.Append(nil), Value: int64(stored.Move() >> 1)}
	m.ID = wire.MessageID{Text: wire.FromUTF8(stored.AppendJMSMessageID(nil)), Producer: m.Producer, Sequence: int64(stored.ID.Serial)}
}

// setField is false unless m has an empty field of this name that holds the value.
func setField(m *wire.Message, name string, value []byte) bool {
	text := wire.FromUTF8(append([]byte{}, value...))
	switch {
	case len(text) > wire.MaxText:
		return false
	case name == "x-correlation-id" && m.CorrelationID == nil:
		m.CorrelationID = text
	case name == "x-type" && m.JMSType == nil:
		m.JMSType = text
	case name == "x-reply-to" && m.ReplyTo.Kind == 0 && len(value) > 0:
		m.ReplyTo = replyDestination(value)
	default:
		return false
	}
	return true
}

func addProperty(m *wire.Message, name []byte, value props.Value, stored *core.Message) {
	switch string(name) {
	case jms.HeaderBodyKind, "":
		return
	case propertyGroup:
		if group := wire.NewText(value.String()); value.Type() != props.TypeVoid && len(group) <= wire.MaxText {
			m.Group = group
			return
		}
	case propertyGroupSequence:
		if n, ok := value.WholeNumber(); ok && n == int64(int32(n)) {
			m.GroupSequence = int32(n)
			return
		}
	case "x-error":
		if stored.FailedIn() != "" {
			m.Properties = m.Properties.Append(wire.Text(failureCause), propertyOf(value))
		}
	}
	m.Properties = m.Properties.Append(wire.FromUTF8(name), propertyOf(value))
}

func setBody(m *wire.Message, body jms.Body) {
	switch body.Kind {
	case jms.TextBody:
		m.Kind, m.Content = wire.TypeTextMessage, wire.AppendTextContent(nil, wire.FromUTF8(body.Bytes))
	case jms.MapBody:
		m.Kind, m.Content = wire.TypeMapMessage, nestedOf(body.Structure).Data
	case jms.StreamBody:
		var stream wire.Stream
		for item := range body.Structure.Items() {
			stream = stream.Append(streamItemOf(item))
		}
		m.Kind, m.Content = wire.TypeStreamMessage, stream
	case jms.ObjectBody:
		m.Kind, m.Content = wire.TypeObjectMessage, body.Bytes
	default:
		m.Kind, m.Content = wire.TypeBytesMessage, body.Bytes
	}
	if len(m.Content) == 0 {
		m.Content = nil
	}
}
