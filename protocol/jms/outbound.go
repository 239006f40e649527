package jms

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// Outbound turns a delivery into the header lines of a STOMP MESSAGE.
type Outbound struct {
	// AppendHeader writes one header line, escaped for the receiver's version.
	AppendHeader func(dst, name, value []byte) []byte
	// ActiveMQ leaves content-length off text messages, which is how that
	// broker's clients tell them from bytes, and redelivered off a first delivery,
	// because its .NET clients read any value as true.
	ActiveMQ bool

	view     props.View
	names    nameSet
	text     []byte // one value
	types    []byte // the value of x-types
	accepted decimal
	last     destinationLine
	epoch    uint64
	idStart  []byte // the message-id line of that epoch, up to its serial
}

// Receiver is what a subscription adds to the mapping. It must not change once
// it has been used.
type Receiver struct {
	// Queue and Destination, if set, are a queue and the receiver's own name
	// for it. Messages sent straight to that queue show that name.
	Queue       string
	Destination []byte
	// Browser is set if the receiver gives the header "browser" a meaning.
	Browser bool
}

var (
	destinationName = []byte("destination")
	messageIDName   = []byte("message-id")
	expirationName  = []byte("expiration")
	typesName       = []byte(headerTypes)

	textPropertyNames = func() (names [textPropertyCount][]byte) {
		for i, property := range textProperties {
			names[i] = []byte(property.header)
		}
		return names
	}()
)

// Append writes every header of d but subscription and ack, no name twice.
func (o *Outbound) Append(dst []byte, d *core.Delivery, to *Receiver) []byte {
	m := d.Message
	dst = o.appendDestination(dst, m, to)
	dst = o.appendID(dst, d)
	if isBare(m.Props) {
		return o.appendFixed(dst, d)
	}
	_ = o.view.Parse(m.Props) // core checked it; on an error the view is empty
	dst = o.appendFixed(dst, d)
	dst = o.appendTextProperties(dst, m)
	dst = o.appendProperties(dst, m, to)
	o.names.reset()
	o.view = props.View{} // an idle connection pins no message
	o.text, o.types = emptied(o.text, keptBytes), emptied(o.types, keptBytes)
	return dst
}

// isBare says whether b has nothing beyond what core keeps beside it.
func isBare(b props.Block) bool {
	return len(b) < 2 || props.Flags(binary.BigEndian.Uint16(b))&^(props.HasDeliveryMode|props.HasPriority) == 0
}

func (o *Outbound) appendDestination(dst []byte, m *core.Message, to *Receiver) []byte {
	if last := &o.last; last.to != to || last.exchange != m.Exchange || last.key != m.RoutingKey {
		destination := to.Destination
		if destination == nil || m.Exchange != "" || m.RoutingKey != to.Queue {
			o.text = m.AppendDestination(o.text[:0])
			destination = o.text
		}
		*last = destinationLine{to, m.Exchange, m.RoutingKey, o.AppendHeader(last.line[:0], destinationName, destination)}
	}
	return append(dst, o.last.line...)
}

func (o *Outbound) appendID(dst []byte, d *core.Delivery) []byte {
	if d.ShowsAssignedID() {
		o.text = d.AppendID(o.text[:0])
		return o.AppendHeader(dst, messageIDName, o.text)
	}
	id := d.Message.ID
	if id.Epoch != o.epoch || o.idStart == nil {
		o.text = core.MessageID{Epoch: id.Epoch}.Append(o.text[:0])
		line := o.AppendHeader(o.idStart[:0], messageIDName, o.text)
		o.epoch, o.idStart = id.Epoch, bytes.TrimSuffix(line, []byte("0\n"))
	}
	return append(d.Move.AppendSuffix(strconv.AppendUint(append(dst, o.idStart...), id.Serial, 10)), '\n')
}

// destinationLine is an encoded destination header, and what it was made from.
type destinationLine struct {
	to            *Receiver
	exchange, key string
	line          []byte
}

// appendFixed writes the headers that every MESSAGE has and that need no escapes.
func (o *Outbound) appendFixed(dst []byte, d *core.Delivery) []byte {
	m := d.Message
	dst = o.accepted.append(append(dst, "timestamp:"...), o.timestamp(m))
	dst = strconv.AppendInt(append(dst, "\nexpires:"...), m.Expires, 10)
	dst = append(append(dst, "\npriority:"...), byte('0'+m.JMSPriority()))
	dst = strconv.AppendBool(append(dst, "\npersistent:"...), m.Persistent)
	if d.Redelivered || !o.ActiveMQ {
		dst = strconv.AppendBool(append(dst, "\nredelivered:"...), d.Redelivered)
	}
	dst = strconv.AppendInt(append(dst, "\nJMSXDeliveryCount:"...), int64(d.Count), 10)
	if !o.ActiveMQ || !o.isText(m) {
		dst = strconv.AppendInt(append(dst, "\ncontent-length:"...), int64(len(m.Body)), 10)
	}
	return append(dst, '\n')
}

// timestamp gives the sender's time in milliseconds, or else the broker's.
func (o *Outbound) timestamp(m *core.Message) int64 {
	switch {
	case m.SentAt != 0:
		return m.SentAt
	case o.view.Has(props.HasTimestamp):
		return min(max(o.view.Timestamp, 0), math.MaxInt64/1000) * 1000
	}
	return m.Timestamp
}

// isText says whether m is a text message that can do without a length.
func (o *Outbound) isText(m *core.Message) bool {
	value, _ := o.view.Headers.Get(headerBodyKind)
	kind, _ := value.Raw()
	return bytes.Equal(kind, bodyKindText) && bytes.IndexByte(m.Body, 0) < 0
}

func (o *Outbound) appendTextProperties(dst []byte, m *core.Message) []byte {
	for i, value := range textFields(&o.view) {
		if o.view.Has(textProperties[i].flag) {
			dst = o.appendTextProperty(dst, i, *value, m)
		}
	}
	if o.view.Has(props.HasExpiration) {
		o.names.add(expirationName)
		dst = o.AppendHeader(dst, expirationName, o.view.Expiration)
	}
	return dst
}

func (o *Outbound) appendTextProperty(dst []byte, property int, value []byte, m *core.Message) []byte {
	if property == replyTo && !m.Untyped() && len(value) > 0 {
		if _, _, known := cutPrefix(value); !known {
			o.text = append(append(o.text[:0], replyQueuePrefix...), value...)
			value = o.text
		}
	}
	o.names.add(textPropertyNames[property])
	return o.AppendHeader(dst, textPropertyNames[property], value)
}

func (o *Outbound) appendProperties(dst []byte, m *core.Message, to *Receiver) []byte {
	strict := strictNames(m)
	for name, value := range o.view.Headers.All() {
		if property, ok := o.overflowed(name, value); ok {
			text, _ := value.Raw()
			if dst = o.appendTextProperty(dst, property, text, m); m.Untyped() {
				continue
			}
		}
		shown, ok := o.nameFor(name, to)
		if !ok {
			continue
		}
		text, isText := value.Raw()
		if !isText {
			o.text = value.AppendText(o.text[:0])
			text = o.text
		}
		dst = o.AppendHeader(dst, shown, text)
		if typ := typesByTag[value.Type()]; typ != typeString || strict[string(name)] {
			o.types = appendTypeItem(o.types, shown, typ)
		}
	}
	if len(o.types) > 0 {
		dst = o.AppendHeader(dst, typesName, o.types)
	}
	return dst
}

// strictNames gives the properties that a STOMP sender declared as strings.
func strictNames(m *core.Message) map[string]bool {
	if m.Strict == "" {
		return nil
	}
	names := map[string]bool{}
	for name := range m.StrictNames() {
		names[name] = true
	}
	return names
}

// overflowed finds the property whose too-long value this header holds. A
// user-id is never restored, because the broker checked only the property.
func (o *Outbound) overflowed(name []byte, value props.Value) (property int, ok bool) {
	if text, _ := value.Raw(); len(text) <= props.MaxShortString {
		return 0, false
	}
	for i, p := range textProperties {
		if p.overflow == string(name) && i != userID {
			return i, o.names.add(textPropertyNames[i])
		}
	}
	return 0, false
}

// nameFor gives the header name of a property, or false if it has to be left
// out: it has no name, or an earlier property has the same.
func (o *Outbound) nameFor(name []byte, to *Receiver) ([]byte, bool) {
	if len(name) == 0 {
		return nil, false
	}
	if !brokerOwned(name) && (!to.Browser || string(name) != "browser") {
		if o.names.add(name) {
			return name, true
		}
		if fieldNamed(name) > fieldExpiration {
			return nil, false
		}
	}
	name = append([]byte(senderPrefix), name...)
	return name, o.names.add(name)
}

// decimal remembers the digits of the last number, which the messages of one
// millisecond share.
type decimal struct {
	value  int64
	digits []byte
}

func (d *decimal) append(dst []byte, value int64) []byte {
	if value != d.value || d.digits == nil {
		d.value, d.digits = value, strconv.AppendInt(d.digits[:0], value, 10)
	}
	return append(dst, d.digits...)
}
