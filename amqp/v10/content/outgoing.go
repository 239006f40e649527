package content

import (
	"bytes"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/protocol/jms"
)

// Dialect is the family of clients that a link belongs to, as its source shows. They
// differ in what they expect of a message from another protocol.
type Dialect = selector.Dialect

// The dialects.
const (
	Plain    = selector.Plain
	JMS      = selector.JMS      // its source has a capability such as "queue"
	RabbitMQ = selector.RabbitMQ // its source is /queues/NAME
)

// keptScratch is the largest buffer that outlives its delivery.
const keptScratch = 4 << 10

// Encoder turns deliveries into messages. It belongs to a connection's writer.
type Encoder struct {
	scratch []byte
	// The last header, and its section. Most messages have that of the one before.
	header        wire.Header
	headerSection []byte
}

// Encode gives a message in two parts. The first is valid until the next call.
func (e *Encoder) Encode(d *core.Delivery, to Dialect) (head, body []byte) {
	if d.Message.Encoding == message.AMQP10 {
		head, body = e.appendOwn(e.scratch[:0], d, to), d.Message.Body
	} else {
		head, body = e.appendConverted(e.scratch[:0], d, to)
	}
	if cap(head) <= keptScratch {
		e.scratch = head
	}
	return head, body
}

// appendHeader replaces what a sender's header said of earlier deliveries.
func (e *Encoder) appendHeader(dst []byte, h wire.Header, d *core.Delivery, to Dialect) []byte {
	m := d.Message
	h.FirstAcquirer, h.DeliveryCount = !d.Redelivered, d.Count-1
	if to == JMS {
		// JMS reads JMSRedelivered from the count alone, which only a failure raises.
		if d.Uncounted {
			h.DeliveryCount = max(h.DeliveryCount, 1)
		}
		h.Durable = m.Persistent
	}
	if m.HasPriority {
		h.Priority = wire.Some(m.Priority)
	}
	if m.Expires == 0 {
		h.TTL = wire.Optional[uint32]{}
	}
	if h != e.header || e.headerSection == nil {
		e.header, e.headerSection = h, h.Append(e.headerSection[:0])
	}
	return append(dst, e.headerSection...)
}

// appendOwn appends the Props of a message that came by this protocol.
func (e *Encoder) appendOwn(dst []byte, d *core.Delivery, to Dialect) []byte {
	m := d.Message
	var header wire.Header
	rest, _ := header.Cut(m.Props) // they were checked when it was accepted
	dst = e.appendHeader(dst, header, d, to)
	showsRoute := to == RabbitMQ && m.Exchange != ""
	if !showsRoute && !m.Edited() && d.Queue == "" {
		return append(dst, rest...)
	}
	return appendEdited(dst, d, rest, to, showsRoute)
}

// appendEdited is given the Props after the header.
func appendEdited(dst []byte, d *core.Delivery, rest []byte, to Dialect, showsRoute bool) []byte {
	m := d.Message
	var h head
	_ = h.parse(rest) // they were checked when it was accepted
	added, hidden := m.EditedHeaders()
	applicationProperties, added := editedApplicationProperties(h.sections.ApplicationProperties, added, hidden)
	if d.Queue != "" && h.annotations().Get(annotationDestination) != nil {
		added = slices.Clip(added).Append(annotationDestination, props.Int8(address.Queue.Number()))
	}
	dst = appendMap(dst, wire.DescMessageAnnotations, editedAnnotations(m, h.annotations(), added, hidden, showsRoute))
	if editProperties(&h.properties, d, to) {
		dst = h.properties.Append(dst)
	} else {
		dst = append(dst, h.sections.Properties...)
	}
	return append(append(dst, applicationProperties...), h.bodyStart...)
}

// editProperties says whether it has changed any.
func editProperties(p *wire.Properties, d *core.Delivery, to Dialect) (edited bool) {
	m := d.Message
	firing := m.IsFiring()
	if sent := p.AbsoluteExpiryTime.Value; (to == JMS || firing) && sent != 0 && (m.Expires == 0 || m.Expires > sent) {
		// It is a dead letter or a firing, which a JMS client would discard as expired without showing it.
		p.AbsoluteExpiryTime, edited = wire.Optional[int64]{Value: m.Expires, Set: m.Expires != 0}, true
	}
	if firing {
		if v := m.View(); v.MessageID == nil && p.MessageID.Type() != wire.TypeBinary { // the sender's would be the same each time
			p.MessageID = wire.String(m.ID.Append(nil))
		}
		p.CreationTime.Value, edited = m.SentAt, true
	}
	if d.Queue != "" {
		p.To, edited = validText([]byte(address.Standalone(jms.Destination{Key: d.Queue}))), true
	}
	return edited
}

// editedApplicationProperties gives the section as it is, unless it has a header that acts
// once. That is renamed, or else a client that sends the message on would have it delayed or
// dropped again. It also gives the added headers that it has not used for that.
func editedApplicationProperties(section wire.Value, added, hidden props.Table) (wire.Value, props.Table) {
	if len(hidden) == 0 {
		return section, added
	}
	edited, renamed := false, map[string]wire.Value{}
	isHidden := func(name string) bool {
		_, found := hidden.Get(name)
		return found
	}
	for key, value := range section.Content().Entries() {
		if name := key.Text(); isHidden(name) {
			edited = true
			if original := message.OriginalName(name); original != "" {
				renamed[original], added = value, added.Without(original)
			}
		}
	}
	if id, found := added.Get(message.JobID); found { // ActiveMQ's clients read it as a property
		edited, renamed[message.JobID], added = true, wire.String(id.String()), added.Without(message.JobID)
	}
	if !edited {
		return section, added
	}
	var entries wire.Builder
	for key, value := range section.Content().Entries() {
		if name := key.Text(); !isHidden(name) && renamed[name] == nil {
			entries.Add(key, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(renamed)) {
		entries.Add(wire.String(name), renamed[name])
	}
	return appendMap(nil, wire.DescApplicationProperties, &entries), added
}

// appendMap appends a section, unless it would be empty.
func appendMap(dst []byte, section wire.Descriptor, entries *wire.Builder) []byte {
	if entries.Empty() {
		return dst
	}
	return wire.AppendSection(dst, section, entries.Map())
}

// editedAnnotations puts the broker's edits beside the sender's annotations, whose bytes
// are kept.
func editedAnnotations(m *core.Message, senders wire.Value, added, hidden props.Table, showsRoute bool) *wire.Builder {
	if senders.Get(annotationDeliveryTime) != nil { // it stays, as JMSDeliveryTime: a time that has passed delays nothing
		added, hidden = added.Without("x-original-deliver-at"), hidden.Without("x-deliver-at")
	}
	var brokers, all wire.Builder
	for name, value := range added.All() {
		annotate(&brokers, name, value)
	}
	if showsRoute {
		annotateRoute(&brokers, m)
	}
	replacements := brokers.Map()
	for key, value := range senders.Entries() {
		name, _ := key.Bytes()
		if _, gone := hidden.Get(string(headerOf(name))); !gone && replacements.Get(string(name)) == nil {
			all.Add(key, value)
		}
	}
	for key, value := range replacements.Entries() {
		all.Add(key, value)
	}
	return &all
}

func annotateRoute(annotations *wire.Builder, m *core.Message) {
	annotations.Add(wire.Symbol(annotationExchange), textOrBinary([]byte(m.Exchange)))
	annotations.Add(wire.Symbol(annotationRoutingKey), textOrBinary([]byte(m.RoutingKey)))
}

// annotate adds a header to the message annotations.
func annotate(annotations *wire.Builder, name []byte, value props.Value) {
	switch {
	case string(name) == headerDeaths && value.Type() == props.TypeArray:
		annotations.Add(wire.Symbol(annotationDeaths), deathsOf(value))
	case string(name) == "CC":
		annotations.Add(wire.Symbol(annotationCC), valueOf(value, wire.Symbol[[]byte]))
	default:
		annotations.Add(wire.Symbol(validText(name)), valueOf(value, wire.Symbol[[]byte]))
	}
}

// deathsOf gives the header x-death in the form that RabbitMQ has for this protocol.
func deathsOf(history props.Value) wire.Value {
	var deaths []wire.Value
	for item := range history.Items() {
		entry, ok := item.Table()
		if !ok {
			continue
		}
		field := func(name string) props.Value {
			value, _ := entry.Get(name)
			return value
		}
		text := func(v props.Value) []byte { return validText(v.AppendText(nil)) }
		var keys []string
		for key := range field("routing-keys").Items() {
			keys = append(keys, string(text(key)))
		}
		var death wire.Builder
		if ttl, ok := field("original-expiration").WholeNumber(); ok {
			death.Add(wire.Symbol("ttl"), wire.Uint(clampTTL(ttl)))
		}
		count, _ := field("count").Int()
		seconds, _ := field("time").Time()
		death.Add(wire.Symbol("queue"), wire.String(text(field("queue"))), wire.Symbol("reason"), wire.Symbol(text(field("reason"))),
			wire.Symbol("count"), wire.Ulong(uint64(count)),
			wire.Symbol("first-time"), wire.Timestamp(seconds*1000), wire.Symbol("last-time"), wire.Timestamp(seconds*1000),
			wire.Symbol("exchange"), wire.String(text(field("exchange"))), wire.Symbol("routing-keys"), wire.Strings(keys...))
		deaths = append(deaths, death.Map())
	}
	return wire.Maps(deaths...)
}

func isAnnotation(name []byte, value props.Value) bool {
	return bytes.HasPrefix(name, []byte("x-")) || string(name) == "CC" && value.Type() == props.TypeArray
}
