package client

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// jmsKinds has the kinds of destination in the order of their numbers in annotations.
var jmsKinds = []struct{ prefix, capability string }{
	{"/queue/", "queue"}, {"/topic/", "topic"}, {tempQueuePrefix, "temporary-queue"}, {"/temp-topic/", "temporary-topic"},
}

// jmsName gives a destination's bare name and its kind. Any other is an address as it is.
func jmsName(d Destination) (name string, kind int8) {
	for i, k := range jmsKinds {
		if name, ok := strings.CutPrefix(string(d), k.prefix); ok {
			return name, int8(i)
		}
	}
	return string(d), 0
}

func fromJMSName(name []byte, kind wire.Value) Destination {
	n, _ := kind.Int()
	if rest, ok := strings.CutPrefix(string(name), "/exchanges/"); ok {
		return Destination("/exchange/" + rest)
	}
	if len(name) == 0 || name[0] == '/' {
		return Destination(name)
	}
	return Destination(jmsKinds[n].prefix + string(name))
}

func terminus(d Destination) wire.Terminus {
	name, kind := jmsName(d)
	return wire.Terminus{Address: name, Capabilities: []string{jmsKinds[kind].capability}}
}

func optionalBytes(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

// amqp10BodyKinds is in the order of their numbers in an annotation.
var amqp10BodyKinds = []string{"", "object", "map", "bytes", "stream", "text"}

func toAMQP10(to Destination, m Message, id string) (out []byte) {
	now := cmp.Or(m.Timestamp, time.Now())
	header := wire.Header{Durable: m.Mode == Persistent}
	address, kind := jmsName(to)
	replyTo, replyKind := jmsName(m.ReplyTo)
	properties := wire.Properties{
		MessageID: wire.String(id), UserID: optionalBytes(m.UserID), To: []byte(address), Subject: optionalBytes(m.Type),
		ReplyTo: optionalBytes(replyTo), ContentType: optionalBytes(m.ContentType), CreationTime: wire.Some(now.UnixMilli()),
	}
	if m.CorrelationID != "" {
		properties.CorrelationID = wire.String(m.CorrelationID)
	}
	if m.Priority != 0 {
		header.Priority = wire.Some(uint8(max(m.Priority, 0)))
	}
	if m.TTL != 0 {
		header.TTL, properties.AbsoluteExpiryTime = wire.Some(uint32(m.TTL.Milliseconds())), wire.Some(now.Add(m.TTL).UnixMilli())
	}
	bodyKind, application := jmsParts(m)
	if group, ok := application[groupHeader]; ok {
		properties.GroupID = []byte(text(group))
		delete(application, groupHeader)
	}

	section, content := wire.DescData, wire.Binary([]byte(m.Body))
	switch bodyKind {
	case "text":
		section, content = wire.DescValue, wire.String(m.Body)
	case "map":
		section, content = wire.DescValue, toAMQP10Value(structure(m.Body))
	case "stream":
		section, content = wire.DescSequence, toAMQP10Value(structure(m.Body))
	case "object":
		properties.ContentType = []byte("application/x-java-serialized-object")
	}
	annotations := []wire.Value{
		wire.Symbol("x-opt-jms-msg-type"), wire.Byte(int8(slices.Index(amqp10BodyKinds, bodyKind))), wire.Symbol("x-opt-jms-dest"), wire.Byte(kind),
	}
	for name, value := range application {
		if strings.HasPrefix(name, "x-") { // which no JMS property can be called
			annotations = append(annotations, wire.Symbol(name), toAMQP10Value(value))
			delete(application, name)
		}
	}
	if replyTo != "" {
		annotations = append(annotations, wire.Symbol("x-opt-jms-reply-to"), wire.Byte(replyKind))
	}

	if header != (wire.Header{}) {
		out = header.Append(out)
	}
	out = properties.Append(wire.AppendSection(out, wire.DescMessageAnnotations, wire.Map(annotations...)))
	if len(application) > 0 {
		out = wire.AppendSection(out, wire.DescApplicationProperties, toAMQP10Value(application))
	}
	return wire.AppendSection(out, section, content)
}

func toAMQP10Value(value any) wire.Value {
	var items []wire.Value
	switch v := value.(type) {
	case bool:
		return wire.Bool(v)
	case int32:
		return wire.Int(v)
	case int:
		return wire.Long(int64(v))
	case int64:
		return wire.Long(v)
	case float32:
		return wire.Float(v)
	case float64:
		return wire.Double(v)
	case []any:
		for _, item := range v {
			items = append(items, toAMQP10Value(item))
		}
		return wire.List(items...)
	case Table:
		for name, item := range v {
			items = append(items, wire.String(name), toAMQP10Value(item))
		}
		return wire.Map(items...)
	}
	return wire.String(text(value))
}

func fromAMQP10Value(v wire.Value) any {
	integer, isInteger := v.Int()
	float, _ := v.Float()
	switch t := v.Type(); {
	case t == wire.TypeBool:
		return v.IsTrue()
	case t == wire.TypeInt:
		return int32(integer)
	case isInteger:
		return integer
	case t == wire.TypeFloat:
		return float32(float)
	case t == wire.TypeDouble:
		return float
	case t == wire.TypeMap:
		return fromAMQP10Map(v)
	case t == wire.TypeList || t == wire.TypeArray:
		list := []any{}
		for item := range v.Items() {
			list = append(list, fromAMQP10Value(item))
		}
		return list
	}
	return v.Text()
}

func fromAMQP10Map(v wire.Value) Table {
	t := Table{}
	for name, value := range v.Entries() {
		t[name.Text()] = fromAMQP10Value(value)
	}
	return t
}

// fromAMQP10 shows annotations and application properties alike as headers.
func fromAMQP10(message []byte) (Delivery, error) {
	var (
		s wire.Sections
		h wire.Header
		p wire.Properties
	)
	if err := errors.Join(s.Parse(message), h.Parse(s.Header), p.Parse(s.Properties)); err != nil {
		return Delivery{}, err
	}
	annotations := s.MessageAnnotations.Content()
	d := Delivery{
		ID: p.MessageID.Text(), CorrelationID: p.CorrelationID.Text(), Type: string(p.Subject), ContentType: string(p.ContentType),
		ReplyTo: fromJMSName(p.ReplyTo, annotations.Get("x-opt-jms-reply-to")), Persistent: h.Durable, Priority: int(h.Priority.Or(DefaultPriority)),
		Redelivered: !h.FirstAcquirer, Count: int(h.DeliveryCount) + 1,
	}
	d.Exchange, d.RoutingKey = fromJMSName(p.To, annotations.Get("x-opt-jms-dest")).route()
	if !strings.HasPrefix(d.ID, "ID:") { // it is the own id of a sender by another protocol
		d.ID, d.SenderID = "", d.ID
	}
	if p.CreationTime.Set {
		d.Timestamp = time.UnixMilli(p.CreationTime.Value)
	}
	for _, content := range wire.EachSection(s.Body) {
		d.Body += text(fromAMQP10Value(content))
	}
	properties := fromAMQP10Map(annotations)
	maps.Copy(properties, fromAMQP10Map(s.ApplicationProperties.Content()))
	bodyKind, _ := annotations.Get("x-opt-jms-msg-type").Int()
	properties[bodyKindHeader] = amqp10BodyKinds[bodyKind]
	if p.GroupID != nil {
		properties[groupHeader] = string(p.GroupID)
	}
	d.setProperties(properties)
	return d, nil
}
