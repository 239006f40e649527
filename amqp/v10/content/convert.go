package content

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/jms"
)

const serializedObjectType = "application/x-java-serialized-object"

// conversion makes a message of this protocol from the View of another's.
type conversion struct {
	message *core.Message
	view    message.View
	to      Dialect

	properties                         wire.Properties
	annotations, applicationProperties wire.Builder
	named                              map[string]bool // the headers so far: a map has each key once
}

// newConversion converts the properties, and leaves the body and the headers.
func newConversion(m *core.Message, view message.View, to Dialect) conversion {
	c := conversion{message: m, view: view, to: to, named: map[string]bool{}}
	c.convertProperties()
	if to == RabbitMQ {
		c.completeForRabbitMQ()
	} else {
		c.completeForJMS()
	}
	return c
}

func (e *Encoder) appendConverted(dst []byte, d *core.Delivery, to Dialect) (head, body []byte) {
	c := newConversion(d.Message, d.Message.View(), to)
	bodyStart, body := c.convertBody()
	for name, value := range c.view.Headers.All() {
		c.convertHeader(name, value)
	}
	dst = e.appendHeader(dst, c.header(), d, to)
	dst = appendMap(dst, wire.DescMessageAnnotations, &c.annotations)
	dst = appendMap(c.properties.Append(dst), wire.DescApplicationProperties, &c.applicationProperties)
	return append(dst, bodyStart...), body
}

func clampTTL(ms int64) uint32 { return uint32(min(max(ms, 0), math.MaxUint32)) }

func (c *conversion) header() wire.Header {
	m := c.message
	h := wire.Header{Durable: m.Persistent}
	if ttl := m.Expires - m.Timestamp; ttl <= math.MaxUint32 {
		h.TTL = wire.Some(clampTTL(ttl))
	}
	return h
}

// text gives a property, or else the header that holds one too long for its protocol.
func (c *conversion) text(flag props.Flags, property []byte, header string) []byte {
	if c.view.Has(flag) {
		return property
	}
	text, _ := c.take(header).Raw()
	return text
}

// take gives a header that becomes a property, and so no header.
func (c *conversion) take(header string) props.Value {
	value, found := c.view.Headers.Get(header)
	if found {
		c.named[header] = true
	}
	return value
}

func (c *conversion) id(flag props.Flags, property []byte, header string) wire.Value {
	if c.view.Has(flag) {
		return idOf(property)
	}
	if value := c.take(header); value.Type() == props.TypeString || value.Type() == props.TypeBytes {
		return valueOf(value, nil)
	}
	return nil
}

func (c *conversion) convertProperties() {
	v, p := &c.view, &c.properties
	p.MessageID = c.id(props.HasMessageID, v.MessageID, headerMessageID)
	p.CorrelationID = c.id(props.HasCorrelationID, v.CorrelationID, headerCorrelationID)
	p.UserID = v.UserID
	p.Subject = validText(c.text(props.HasType, v.Type, "x-type"))
	p.ReplyTo = validText(c.text(props.HasReplyTo, v.ReplyTo, "x-reply-to"))
	p.ContentType = validText(c.text(props.HasContentType, v.ContentType, "x-content-type"))
	p.ContentEncoding = validText(c.text(props.HasContentEncoding, v.ContentEncoding, "x-content-encoding"))
	if sentAt := cmp.Or(c.message.SentAt, v.Timestamp*1000); sentAt != 0 {
		p.CreationTime = wire.Some(sentAt)
	}
	if group := c.take(headerGroupID); group.Type() != props.TypeVoid {
		p.GroupID = validText(group.AppendText(nil))
	}
	if n, ok := c.take(headerGroupSeq).WholeNumber(); ok {
		p.GroupSequence = wire.Some(uint32(n))
	}
}

func (c *conversion) annotate(name string, value wire.Value) {
	c.named[name] = true
	c.annotations.Add(wire.Symbol(name), value)
}

func (c *conversion) completeForRabbitMQ() {
	p := &c.properties
	annotateRoute(&c.annotations, c.message)
	c.named[annotationExchange], c.named[annotationRoutingKey] = true, true
	if p.Subject != nil {
		c.annotate(annotationType, wire.String(p.Subject))
	}
	if len(p.ReplyTo) > 0 {
		p.ReplyTo = []byte(address.ForRabbitMQ(jms.ParseReplyTo(p.ReplyTo)))
	}
	if p.GroupID == nil {
		p.GroupID = validText(c.view.AppID)
	}
}

// completeForJMS gives the message each field that JMS says it has.
func (c *conversion) completeForJMS() {
	m, p := c.message, &c.properties
	if p.MessageID == nil {
		p.MessageID = wire.String(m.ID.Append(nil))
	}
	p.CreationTime = wire.Some(p.CreationTime.Or(m.Timestamp))
	if m.Expires != 0 {
		p.AbsoluteExpiryTime = wire.Some(m.Expires)
	}
	p.To = c.address(jms.Destination{Exchange: m.Exchange, Key: m.RoutingKey}, annotationDestination)
	if len(p.ReplyTo) > 0 {
		p.ReplyTo = c.address(jms.ParseReplyTo(p.ReplyTo), annotationReplyTo)
	}
	if c.view.Has(props.HasAppID) {
		c.convertHeader([]byte(headerAppID), props.Text(c.view.AppID))
	}
}

func (c *conversion) address(d jms.Destination, annotation string) []byte {
	text, kind := address.ForJMS(d)
	if c.annotate(annotation, wire.Byte(kind.Number())); c.to != JMS {
		text = address.Standalone(d) // the client will not read the annotation
	}
	return validText([]byte(text))
}

// convertBody gives the body in two parts, of which the second may be the message's own bytes.
func (c *conversion) convertBody() (start, payload []byte) {
	if string(c.view.Type) == encodedType {
		var in Incoming
		if plain := c.message.PlainBody(); in.Parse(plain, wire.MaxDepth) == nil && len(in.Sections.Body)+len(in.Sections.Footer) == len(plain) {
			c.properties.Subject = nil
			return nil, plain
		}
	}
	body, declared := jms.BodyOf(c.message, &c.view.View), c.take(jms.HeaderBodyKind).Type() != props.TypeVoid
	if declared || c.to != RabbitMQ {
		c.annotate(annotationBodyKind, wire.Byte(int8(slices.Index(bodyKinds, body.Kind))))
	}
	switch {
	case body.Kind == jms.MapBody:
		return wire.AppendSection(nil, wire.DescValue, valueOf(body.Structure, wire.String[[]byte])), nil
	case body.Kind == jms.StreamBody:
		return wire.AppendSection(nil, wire.DescSequence, valueOf(body.Structure, wire.String[[]byte])), nil
	case body.Kind == jms.TextBody && (declared || c.to == JMS || c.to == Plain && c.message.TextImplied):
		return wire.AppendTextPrefix(nil, len(body.Bytes)), body.Bytes
	case body.Kind == jms.ObjectBody:
		c.markAsObject()
	}
	return wire.AppendDataPrefix(nil, len(body.Bytes)), body.Bytes
}

func (c *conversion) markAsObject() {
	if !strings.EqualFold(string(c.properties.ContentType), serializedObjectType) {
		c.properties.ContentType = []byte(serializedObjectType)
	}
}

// convertHeader makes an annotation of a header whose name begins with "x-", as RabbitMQ
// does, and an application property of any other.
func (c *conversion) convertHeader(name []byte, value props.Value) {
	if c.named[string(name)] {
		return
	}
	if c.named[string(name)] = true; isAnnotation(name, value) {
		annotate(&c.annotations, name, value)
	} else {
		c.applicationProperties.Add(wire.String(validText(name)), applicationProperty(value))
	}
}

// applicationProperty gives a table or an array as JSON, because such a property cannot nest.
func applicationProperty(value props.Value) wire.Value {
	if value.Type() == props.TypeTable || value.Type() == props.TypeArray {
		return wire.String(value.AppendText(nil))
	}
	return valueOf(value, nil)
}
