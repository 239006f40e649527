package client

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cairnmq/cairn/openwire/wire"
)

func optionalText(s string) wire.Text {
	if s == "" {
		return nil
	}
	return wire.NewText(s)
}

func toOpenWireDestination(d Destination) wire.Destination {
	if name, ok := strings.CutPrefix(string(d), tempQueuePrefix); ok {
		return wire.Destination{Kind: wire.TypeTempQueue, Name: wire.NewText(name)}
	}
	switch exchange, name := d.route(); {
	case d == "":
		return wire.Destination{}
	case d.isExchange():
		return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(string(d))}
	case exchange == "":
		return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(name)}
	default:
		return wire.Destination{Kind: wire.TypeTopic, Name: wire.NewText(name)}
	}
}

func fromOpenWireDestination(d wire.Destination) Destination {
	prefix := map[wire.Type]string{
		wire.TypeQueue: "/queue/", wire.TypeTopic: "/topic/", wire.TypeTempQueue: tempQueuePrefix, wire.TypeTempTopic: "/temp-topic/",
	}[d.Kind]
	return Destination(prefix + d.Name.String())
}

var openWireBodyKinds = map[string]wire.Type{
	"text": wire.TypeTextMessage, "bytes": wire.TypeBytesMessage, "map": wire.TypeMapMessage, "stream": wire.TypeStreamMessage, "object": wire.TypeObjectMessage,
}

func (p *openWireProducer) message(to Destination, m Message, tx wire.TransactionID) *wire.Message {
	p.sequence++
	kind, properties := jmsParts(m)
	out := &wire.Message{
		Kind: openWireBodyKinds[kind], Content: []byte(m.Body),
		Producer: p.id, ID: wire.MessageID{Producer: p.id, Sequence: p.sequence}, Transaction: tx,
		Destination: toOpenWireDestination(to), ReplyTo: toOpenWireDestination(m.ReplyTo),
		CorrelationID: optionalText(m.CorrelationID), JMSType: optionalText(m.Type),
		Persistent: m.Mode == Persistent, Priority: uint8(min(max(cmp.Or(m.Priority, DefaultPriority), 0), 9)),
		Timestamp: cmp.Or(m.Timestamp, time.Now()).UnixMilli(),
	}
	switch out.Kind {
	case wire.TypeTextMessage:
		out.Content = wire.AppendTextContent(nil, wire.NewText(m.Body))
	case wire.TypeMapMessage, wire.TypeStreamMessage:
		out.Content = toOpenWireValue(structure(m.Body)).Data
	}
	if m.TTL != 0 {
		out.Expiration = out.Timestamp + m.TTL.Milliseconds()
	}
	if m.ContentType != "" {
		properties["content-type"] = m.ContentType
	}
	for name, value := range properties {
		if name == groupHeader {
			out.Group = wire.NewText(text(value))
		} else {
			out.Properties = out.Properties.Append(wire.NewText(name), toOpenWireValue(value))
		}
	}
	return out
}

func toOpenWireValue(value any) wire.Value {
	switch v := value.(type) {
	case bool:
		return wire.Bool(v)
	case int32:
		return wire.Int32(v)
	case int:
		return wire.Int64(int64(v))
	case int64:
		return wire.Int64(v)
	case float32:
		return wire.Value{Tag: wire.TagFloat, Bits: uint64(math.Float32bits(v))}
	case float64:
		return wire.Value{Tag: wire.TagDouble, Bits: math.Float64bits(v)}
	case []any:
		var list wire.Stream
		for _, item := range v {
			list = list.Append(toOpenWireValue(item))
		}
		return wire.Value{Tag: wire.TagList, Data: list}
	case Table:
		var entries wire.Map
		for name, item := range v {
			entries = entries.Append(wire.NewText(name), toOpenWireValue(item))
		}
		return wire.Value{Tag: wire.TagMap, Data: entries}
	}
	return wire.String(wire.NewText(text(value)))
}

func fromOpenWireValue(v wire.Value) any {
	switch v.Tag {
	case wire.TagBool:
		return v.Bits != 0
	case wire.TagByte:
		return int8(v.Bits)
	case wire.TagShort:
		return int16(v.Bits)
	case wire.TagInt:
		return int32(v.Bits)
	case wire.TagLong:
		return int64(v.Bits)
	case wire.TagFloat:
		return math.Float32frombits(uint32(v.Bits))
	case wire.TagDouble:
		return math.Float64frombits(v.Bits)
	case wire.TagMap:
		return fromOpenWireMap(v.Data)
	case wire.TagList:
		list := []any{}
		for item := range wire.Stream(v.Data).All() {
			list = append(list, fromOpenWireValue(item))
		}
		return list
	case wire.TagBytes:
		return v.Data
	}
	return wire.Text(v.Data).String()
}

func fromOpenWireMap(m wire.Map) Table {
	t := Table{}
	for name, value := range m.All() {
		t[name.String()] = fromOpenWireValue(value)
	}
	return t
}

func fromOpenWire(m *wire.Message) (Delivery, error) {
	d := Delivery{
		Body: string(m.Content), ID: string(m.ID.AppendJMS(nil)), CorrelationID: m.CorrelationID.String(),
		ReplyTo: fromOpenWireDestination(m.ReplyTo), Type: m.JMSType.String(), Persistent: m.Persistent, Priority: int(m.Priority),
		Redelivered: m.RedeliveryCounter > 0, Count: int(m.RedeliveryCounter) + 1, Timestamp: time.UnixMilli(m.Timestamp),
	}
	d.Exchange, d.RoutingKey = fromOpenWireDestination(m.Destination).route()
	properties := fromOpenWireMap(m.Properties)
	if m.Group != nil {
		properties[groupHeader] = m.Group.String()
	}
	for name, kind := range openWireBodyKinds {
		if kind == m.Kind {
			properties[bodyKindHeader] = name
		}
	}
	d.setProperties(properties)
	d.SenderID, d.ContentType = d.Headers["amqp-message-id"], d.Headers["content-type"]
	switch m.Kind {
	case wire.TypeMapMessage:
		d.Body = text(fromOpenWireMap(m.Content))
	case wire.TypeStreamMessage:
		d.Body = text(fromOpenWireValue(wire.Value{Tag: wire.TagList, Data: m.Content}))
	case wire.TypeTextMessage:
		body, err := wire.TextContent(m.Content)
		if err != nil {
			return d, fmt.Errorf("a text message: %w", err)
		}
		d.Body = body.String()
	}
	return d, nil
}
