package content

import (
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/protocol/jms"
)

// fields shows a message to filters as Encoder would send it.
type fields struct {
	message *message.Message
	view    message.View

	// Once read is set, head has the properties for that dialect, and the sections too if
	// the message came by this protocol.
	read    bool
	dialect Dialect
	head    head
}

// NewFields implements message.FieldCodec.
func (codec) NewFields() message.Fields { return &fields{} }

// Show implements message.Fields.
func (f *fields) Show(m *message.Message, v message.View) { *f = fields{message: m, view: v} }

// Lookup implements message.Fields.
func (f *fields) Lookup(field selector.Field) selector.Value {
	switch m := f.message; {
	case field.Section == selector.Header && m.HasPriority:
		return selector.Int(int64(m.Priority))
	case field.Section == selector.Header:
		return selector.Int(message.DefaultPriority)
	case field.Section == selector.Properties:
		return property(&f.headFor(field.Dialect).properties, field.Name)
	case m.Encoding == message.AMQP10:
		return fieldValue(f.headFor(field.Dialect).sections.ApplicationProperties.Content().Get(field.Name))
	default:
		return f.convertedHeader(field.Name, field.Dialect)
	}
}

func (f *fields) headFor(to Dialect) *head {
	if f.read && f.dialect == to {
		return &f.head
	}
	f.read, f.dialect = true, to
	if m := f.message; m.Encoding != message.AMQP10 {
		f.head.properties = f.convertedProperties(to)
	} else if _, hidden := m.EditedHeaders(); len(hidden) > 0 || m.IsFiring() || to == JMS && m.Edited() { // other edits, such as a stream's, are annotations
		_ = f.head.parse(appendEdited(nil, &core.Delivery{Message: m}, m.Props, to, false)) // they were checked when it was accepted
	} else {
		_ = f.head.parse(m.Props) // likewise
	}
	return &f.head
}

// convertedProperties takes the body to be what its sender says, because a search does not
// read bodies.
func (f *fields) convertedProperties(to Dialect) wire.Properties {
	c := newConversion(f.message, f.view, to)
	if string(f.view.Type) == encodedType {
		c.properties.Subject = nil
	} else if jms.BodyOf(&message.Message{}, &f.view.View).Kind == jms.ObjectBody {
		c.markAsObject()
	}
	return c.properties
}

// convertedHeader gives the application property that a conversion makes of a header.
func (f *fields) convertedHeader(name string, to Dialect) selector.Value {
	if name == headerAppID && to != RabbitMQ && f.view.Has(props.HasAppID) {
		return selector.String(f.view.AppID)
	}
	value, found := f.view.Headers.Get(name)
	if !found || name == headerGroupID || name == headerGroupSeq || isAnnotation([]byte(name), value) {
		return selector.Value{}
	}
	if text, ok := value.Raw(); ok {
		return selector.String(text)
	}
	return fieldValue(applicationProperty(value))
}

func property(p *wire.Properties, name string) selector.Value {
	switch name {
	case "message_id":
		return fieldValue(p.MessageID)
	case "user_id":
		return optionalText(p.UserID)
	case "to":
		return optionalText(p.To)
	case "subject":
		return optionalText(p.Subject)
	case "reply_to":
		return optionalText(p.ReplyTo)
	case "correlation_id":
		return fieldValue(p.CorrelationID)
	case "content_type":
		return optionalText(p.ContentType)
	case "content_encoding":
		return optionalText(p.ContentEncoding)
	case "absolute_expiry_time":
		return optionalInt(p.AbsoluteExpiryTime)
	case "creation_time":
		return optionalInt(p.CreationTime)
	case "group_id":
		return optionalText(p.GroupID)
	case "group_sequence":
		return optionalInt(p.GroupSequence)
	case "reply_to_group_id":
		return optionalText(p.ReplyToGroupID)
	}
	return selector.Value{}
}

func optionalText(text []byte) selector.Value {
	if text == nil {
		return selector.Value{}
	}
	return selector.String(text)
}

func optionalInt[T int64 | uint32](n wire.Optional[T]) selector.Value {
	if !n.Set {
		return selector.Value{}
	}
	return selector.Int(int64(n.Value))
}

// fieldValue follows RabbitMQ: a timestamp or a character is its number, and a string, a
// symbol, a binary or a UUID is its bytes.
func fieldValue(v wire.Value) selector.Value {
	switch v.Type() {
	case wire.TypeNull:
		if len(v) == 0 {
			return selector.Value{}
		}
		return selector.Null()
	case wire.TypeBool:
		return selector.Bool(v.IsTrue())
	case wire.TypeUbyte, wire.TypeUshort, wire.TypeUint, wire.TypeUlong:
		n, _ := v.Uint()
		return selector.Uint(n)
	case wire.TypeByte, wire.TypeShort, wire.TypeInt, wire.TypeLong:
		n, _ := v.Int()
		return selector.Int(n)
	case wire.TypeFloat, wire.TypeDouble:
		f, _ := v.Float()
		return selector.Float(f)
	case wire.TypeTimestamp:
		ms, _ := v.Timestamp()
		return selector.Int(ms)
	case wire.TypeChar:
		r, _ := v.Char()
		return selector.Int(int64(r))
	case wire.TypeString, wire.TypeSymbol, wire.TypeBinary, wire.TypeUUID:
		return selector.String(v.Payload())
	}
	return selector.Opaque()
}
