package content

import (
	"bytes"
	"strconv"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/protocol/jms"
)

// The headers of a View that stand for something else here.
const (
	headerGroupID       = "JMSXGroupID"
	headerGroupSeq      = "JMSXGroupSeq"
	headerAppID         = "JMSXAppID"
	headerMessageID     = "x-message-id"
	headerCorrelationID = "x-correlation-id"
	headerDeaths        = "x-death"
)

// codec is the message.StructureCodec and message.FieldCodec of AMQP 1.0.
type codec struct{}

func init() { message.Register(message.AMQP10, codec{}, persist.Format2) }

// View implements message.Codec.
func (codec) View(properties []byte) (v message.View, err error) {
	var header wire.Header
	rest, err := header.Cut(properties)
	v.Flags, v.DeliveryMode = props.HasDeliveryMode, message.ModeTransient
	if header.Durable {
		v.DeliveryMode = message.ModePersistent
	}
	if header.Priority.Set {
		v.Flags, v.Priority = v.Flags|props.HasPriority, header.Priority.Value
	}
	if header.TTL.Set {
		setText(&v, props.HasExpiration, &v.Expiration, strconv.AppendUint(nil, uint64(header.TTL.Value), 10))
	}
	if next, _ := wire.Value(rest).Descriptor(); err == nil && next != wire.DescData {
		err = viewSections(&v, rest)
	}
	return v, err
}

// viewSections reads those after the header.
func viewSections(v *message.View, sections []byte) error {
	var h head
	if err := h.parse(sections); err != nil {
		return err
	}
	if size := len(h.sections.ApplicationProperties) + len(h.sections.MessageAnnotations); size > 0 {
		v.Headers = make(props.Table, 0, size+size/2)
		h.viewApplicationProperties(v)
		h.viewAnnotations(v)
	}
	if h.sections.Properties != nil {
		h.viewProperties(v)
	}
	switch kind := h.bodyKind(); kind {
	case unnamedBody:
	case encodedBody:
		setText(v, props.HasType, &v.Type, []byte(encodedType))
	default:
		addHeader(v, jms.HeaderBodyKind, props.Text([]byte(kind)))
	}
	if len(v.Headers) > 0 {
		v.Flags |= props.HasHeaders
	}
	return nil
}

func setText(v *message.View, flag props.Flags, field *[]byte, text []byte) {
	if len(text) > 0 {
		v.Flags, *field = v.Flags|flag, text
	}
}

// addHeader leaves a header that the sender has given that name alone.
func addHeader(v *message.View, name string, value props.Value) {
	if _, given := v.Headers.Get(name); !given {
		v.Headers = v.Headers.Append(name, value)
	}
}

func (h *head) viewApplicationProperties(v *message.View) {
	c := newConverter(h.sections.ApplicationProperties)
	for key, value := range h.sections.ApplicationProperties.Content().Entries() {
		name, ok := key.Bytes()
		// A list named BCC would route blind copies, and could not be hidden from their readers.
		if ok && len(name) <= props.MaxShortString && (string(name) != "BCC" || value.Type() < wire.TypeList) {
			v.Headers = v.Headers.AppendEntry(name, c.convert(value))
		}
	}
}

// headerOf gives the name that an annotation has in a View, or nil if it has none.
func headerOf(annotation []byte) []byte {
	switch string(annotation) {
	case annotationDeliveryTime:
		return []byte("x-deliver-at")
	case annotationDeliveryDelay:
		return []byte("x-delay")
	case annotationCC:
		return []byte("CC")
	case annotationBodyKind, annotationDestination, annotationReplyTo, annotationType, annotationExchange, annotationRoutingKey:
		return nil
	}
	if !bytes.HasPrefix(annotation, []byte("x-")) || len(annotation) > props.MaxShortString {
		return nil
	}
	return annotation
}

func (h *head) viewAnnotations(v *message.View) {
	c := newConverter(h.sections.MessageAnnotations)
	for key, value := range h.annotations().Entries() {
		annotation, _ := key.Bytes()
		if string(annotation) == annotationType {
			text, _ := value.Bytes()
			setText(v, props.HasType, &v.Type, text)
		}
		name := headerOf(annotation)
		if ms, ok := value.Timestamp(); ok && string(name) == "x-deliver-at" {
			v.Headers = v.Headers.AppendEntry(name, props.Int64(ms))
		} else if name != nil {
			v.Headers = v.Headers.AppendEntry(name, c.convert(value))
		}
	}
}

func (h *head) viewProperties(v *message.View) {
	p := &h.properties
	viewID(v, props.HasMessageID, &v.MessageID, p.MessageID, headerMessageID)
	viewID(v, props.HasCorrelationID, &v.CorrelationID, p.CorrelationID, headerCorrelationID)
	v.SenderAssignsID = bytes.HasPrefix(v.MessageID, []byte("ID:"))
	setText(v, props.HasUserID, &v.UserID, p.UserID)
	setText(v, props.HasType, &v.Type, p.Subject)
	setText(v, props.HasContentType, &v.ContentType, p.ContentType)
	setText(v, props.HasContentEncoding, &v.ContentEncoding, p.ContentEncoding)
	if len(p.ReplyTo) > 0 {
		setText(v, props.HasReplyTo, &v.ReplyTo, neutralReplyTo(p.ReplyTo, kindIn(h.annotations(), annotationReplyTo)))
	}
	if p.CreationTime.Value != 0 {
		v.Flags, v.Timestamp = v.Flags|props.HasTimestamp, p.CreationTime.Value/1000
	}
	if len(p.GroupID) == 0 {
		return
	}
	addHeader(v, headerGroupID, props.Text(p.GroupID))
	if p.GroupSequence.Set {
		addHeader(v, headerGroupSeq, props.Int32(int32(p.GroupSequence.Value)))
	}
	if h.annotations().Get(annotationBodyKind) == nil { // as RabbitMQ does, for senders other than JMS clients
		setText(v, props.HasAppID, &v.AppID, p.GroupID)
	}
}

// viewID shows an id as RabbitMQ does: as text, unless it is binary.
func viewID(v *message.View, flag props.Flags, field *[]byte, id wire.Value, header string) {
	switch id.Type() {
	case wire.TypeString, wire.TypeSymbol:
		setText(v, flag, field, id.Payload())
	case wire.TypeUUID:
		setText(v, flag, field, appendUUID([]byte(uuidPrefix), id.Payload()))
	case wire.TypeBinary:
		addHeader(v, header, props.Bytes(id.Payload()))
	default:
		if n, ok := id.Uint(); ok {
			setText(v, flag, field, strconv.AppendUint(nil, n, 10))
		}
	}
}

func neutralReplyTo(replyTo []byte, kind address.Kind) []byte {
	a, err := address.Parse(string(replyTo), kind)
	if err != nil || len(a.To) > 1 || a.To[0].Kind.Temporary() {
		return replyTo
	}
	return a.To[0].ReplyTo()
}
