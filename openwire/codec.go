package openwire

import (
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/protocol/jms"
)

// The properties that are fields of a message, on the wire or in a View.
const (
	propertyGroup         = "JMSXGroupID"
	propertyGroupSequence = "JMSXGroupSeq"
	propertyUser          = "JMSXUserID"
	propertyContentType   = "content-type"
)

// codec reads stored messages, which are the two parts of wire.Message.Split.
type codec struct{}

func init() { message.Register(message.OpenWire, codec{}, persist.Format2) }

// bodyLabel is how other protocols are told the kind of a body.
type bodyLabel struct {
	headers     props.Table
	contentType []byte
}

func labelOf(kind jms.BodyKind, contentType string) bodyLabel {
	return bodyLabel{slices.Clip(props.Table(nil).Append(jms.HeaderBodyKind, props.String(string(kind)))), []byte(contentType)}
}

var bodyLabels = [256]bodyLabel{
	wire.TypeTextMessage:   labelOf(jms.TextBody, "text/plain"),
	wire.TypeBytesMessage:  labelOf(jms.BytesBody, ""),
	wire.TypeMapMessage:    labelOf(jms.MapBody, "application/json"),
	wire.TypeStreamMessage: labelOf(jms.StreamBody, "application/json"),
	wire.TypeObjectMessage: labelOf(jms.ObjectBody, "application/x-java-serialized-object"),
}

// View implements message.Codec.
func (codec) View(head []byte) (v message.View, err error) {
	var m wire.Message
	if err := m.Join(head, nil); err != nil {
		return v, err
	}
	const usualNumbers = 16
	readView(&v, &m, m.ID.AppendJMS(make([]byte, 0, len(m.ID.Producer.Connection)+usualNumbers)))
	return v, nil
}

// readView replaces v. It takes the text of m's id.
func readView(v *message.View, m *wire.Message, id []byte) {
	*v = message.View{}
	v.Flags, v.Priority, v.DeliveryMode = props.HasPriority|props.HasDeliveryMode, m.Priority, message.ModeTransient
	if m.Persistent {
		v.DeliveryMode = message.ModePersistent
	}
	if v.SenderAssignsID = !m.ID.IsNull(); v.SenderAssignsID {
		v.Flags, v.MessageID = v.Flags|props.HasMessageID, id
	}
	if m.Timestamp > 0 {
		v.Flags, v.Timestamp = v.Flags|props.HasTimestamp, m.Timestamp/1000
	}
	if m.CorrelationID != nil {
		v.Flags, v.CorrelationID = v.Flags|props.HasCorrelationID, m.CorrelationID.UTF8()
	}
	if m.JMSType != nil {
		v.Flags, v.Type = v.Flags|props.HasType, m.JMSType.UTF8()
	}
	if m.ReplyTo.Kind != 0 {
		v.Flags, v.ReplyTo = v.Flags|props.HasReplyTo, replyToOf(m.ReplyTo)
	}
	viewProperties(&v.View, m)
}

func viewProperties(v *props.View, m *wire.Message) {
	label := &bodyLabels[m.Kind]
	v.Headers, v.ContentType = label.headers, label.contentType
	if m.Group != nil {
		v.Headers = v.Headers.Append(propertyGroup, props.Text(m.Group.UTF8()))
	}
	if m.Group != nil || m.GroupSequence != 0 {
		v.Headers = v.Headers.Append(propertyGroupSequence, props.Int32(m.GroupSequence))
	}
	if m.UserID != nil { // it is only the sender's word, unlike a user-id
		v.Headers = v.Headers.Append(propertyUser, props.Text(m.UserID.UTF8()))
	}
	if len(m.Properties) > 0 {
		v.Headers = slices.Grow(v.Headers, len(m.Properties)+len(m.Properties)/4)
	}
	for name, value := range m.Properties.All() {
		switch {
		case string(name) == jms.HeaderBodyKind:
		case string(name) == propertyContentType && value.Tag == wire.TagString:
			v.ContentType = wire.Text(value.Data).UTF8()
		default:
			v.Headers = v.Headers.AppendEntry(name.UTF8(), fromWire(value))
		}
	}
	if len(v.Headers) > 0 {
		v.Flags |= props.HasHeaders
	}
	if len(v.ContentType) > 0 {
		v.Flags |= props.HasContentType
	}
}

// contentOf gives a body uncompressed. It was checked when it was accepted.
func contentOf(head, body []byte) (wire.Type, []byte) {
	var m wire.Message
	_ = m.Join(head, body)
	content, _ := m.Uncompressed(core.BodyCeiling)
	return m.Kind, content
}

// Body implements message.Codec.
func (c codec) Body(head, body []byte) []byte {
	if structure, ok := c.Structure(head, body); ok {
		return jms.AppendJSON(nil, structure)
	}
	kind, content := contentOf(head, body)
	if kind == wire.TypeTextMessage {
		text, _ := wire.TextContent(content)
		return text.UTF8()
	}
	return content
}

// Structure implements message.StructureCodec.
func (codec) Structure(head, body []byte) (props.Value, bool) {
	var tag wire.Tag
	switch wire.Type(head[0]) {
	case wire.TypeMapMessage:
		tag = wire.TagMap
	case wire.TypeStreamMessage:
		tag = wire.TagList
	default:
		return props.Value{}, false
	}
	_, content := contentOf(head, body)
	return fromWire(wire.Value{Tag: tag, Data: content}), true
}
