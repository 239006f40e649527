package jms

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

// field is a STOMP header that is not simply a property. The first ones are
// those of textProperties.
type field uint8

const (
	fieldPersistent field = textPropertyCount + iota
	fieldPriority
	fieldTimestamp
	fieldExpires
	fieldExpiration
	fieldMessageID
	fieldTypes
	fieldBodyKind
	fieldContentLength

	// ActiveMQ's spellings. Each stands in for a field above if that is absent,
	// and stays a property as it does on RabbitMQ.
	aliasCorrelationID
	aliasType
	aliasPriority
	aliasDeliveryMode
	aliasExpiration
	aliasReplyTo
	aliasTransformation
	aliasMessageType

	fieldCount
	notAField

	firstAlias = aliasCorrelationID
)

func fieldNamed(name []byte) field {
	switch string(name) {
	case "content-type":
		return contentType
	case "content-encoding":
		return contentEncoding
	case "correlation-id":
		return correlationID
	case "reply-to":
		return replyTo
	case "amqp-message-id":
		return senderMessageID
	case "type":
		return messageType
	case "app-id":
		return appID
	case "user-id":
		return userID
	case "persistent":
		return fieldPersistent
	case "priority":
		return fieldPriority
	case "timestamp":
		return fieldTimestamp
	case "expires":
		return fieldExpires
	case "expiration":
		return fieldExpiration
	case "message-id":
		return fieldMessageID
	case headerTypes:
		return fieldTypes
	case headerBodyKind:
		return fieldBodyKind
	case "content-length":
		return fieldContentLength
	case "JMSCorrelationID":
		return aliasCorrelationID
	case "JMSType":
		return aliasType
	case "JMSPriority":
		return aliasPriority
	case "JMSDeliveryMode":
		return aliasDeliveryMode
	case "JMSExpiration":
		return aliasExpiration
	case "JMSReplyTo":
		return aliasReplyTo
	case "transformation":
		return aliasTransformation
	case "amq-msg-type":
		return aliasMessageType
	}
	return notAField
}

type header struct{ name, value []byte }

// Inbound turns a STOMP sender's headers into a message: Add each header, then
// Build. The zero value is ready, with JMS's defaults.
type Inbound struct {
	// ActiveMQ selects that broker's defaults: a message is transient, and is
	// text unless it has a content-length.
	ActiveMQ bool

	present    uint32 // a bit for each field
	fields     [fieldCount][]byte
	properties []header
	names      nameSet
	types      declaredTypes // the last x-types, which senders repeat
	view       props.View
	table      props.Table
	block      []byte
}

// Add borrows one header until Build. Of two with one name, the first counts.
func (in *Inbound) Add(name, value []byte) {
	f := fieldNamed(name)
	if f != notAField && !in.has(f) {
		in.set(f, value)
	}
	if f >= firstAlias {
		in.properties = append(in.properties, header{name, value})
	}
}

func (in *Inbound) has(f field) bool { return in.present&(1<<f) != 0 }

func (in *Inbound) set(f field, value []byte) {
	in.present |= 1 << f
	in.fields[f] = value
}

// Build sets all of p but its exchange and key, and forgets the headers. The
// properties and a copy of body share one new allocation.
func (in *Inbound) Build(p *core.Publishing, body []byte) error {
	*p = core.Publishing{Encoding: message.STOMP}
	err := in.convert(p)
	if err == nil {
		in.block = in.view.AppendTo(in.block)
		size := len(in.block)
		memory := make([]byte, size+len(body))
		copy(memory, in.block)
		copy(memory[size:], body)
		p.Props, p.Body = memory[:size:size], memory[size:]
	}
	in.reset()
	return err
}

// reset lets go of everything borrowed, so that no read buffer stays pinned.
func (in *Inbound) reset() {
	for ; in.present != 0; in.present &= in.present - 1 {
		in.fields[bits.TrailingZeros32(in.present)] = nil
	}
	if in.view.Flags&^numberFlags == 0 {
		in.view.Flags = 0
	} else {
		in.view = props.View{}
	}
	clear(in.properties)
	in.names.reset()
	in.properties = emptied(in.properties, keptHeaders)
	in.table, in.block = emptied(in.table, keptBytes), emptied(in.block, keptBytes)
	if len(in.types.text) > keptBytes {
		in.types = declaredTypes{}
	}
}

func (in *Inbound) convert(p *core.Publishing) error {
	in.applyAliases()
	if err := in.convertMode(p); err != nil {
		return err
	}
	if err := in.convertNumbers(p); err != nil {
		return err
	}
	in.convertText()
	p.TextImplied = !in.has(fieldContentLength)
	if err := in.convertBodyKind(); err != nil {
		return err
	}
	if err := in.convertProperties(p); err != nil {
		return err
	}
	if len(in.table) > 0 {
		in.view.Flags |= props.HasHeaders
		in.view.Headers = in.table
	}
	return nil
}

func (in *Inbound) applyAliases() {
	if in.has(fieldMessageID) && in.has(senderMessageID) {
		in.properties = append(in.properties, header{[]byte("message-id"), in.fields[fieldMessageID]})
	}
	in.standIn(fieldMessageID, senderMessageID)
	if in.present>>firstAlias == 0 {
		return
	}
	in.standIn(aliasCorrelationID, correlationID)
	in.standIn(aliasType, messageType)
	if _, ok := parseInt(in.fields[aliasPriority], 64); ok {
		in.standIn(aliasPriority, fieldPriority)
	}
	if ms, ok := parseInt(in.fields[aliasExpiration], 64); ok && ms >= 0 && !in.has(fieldExpiration) {
		in.standIn(aliasExpiration, fieldExpires)
	}
	if in.has(aliasReplyTo) && !in.has(replyTo) {
		in.set(replyTo, fromJMSName(in.fields[aliasReplyTo]))
	}
	in.translate(aliasDeliveryMode, fieldPersistent, deliveryModes)
	in.translate(aliasTransformation, fieldBodyKind, transformations)
	in.translate(aliasMessageType, fieldBodyKind, messageTypes)
}

var (
	deliveryModes   = map[string]string{"1": "false", "non_persistent": "false", "2": "true", "persistent": "true"}
	transformations = map[string]string{"jms-map-json": "map", "jms-object-json": "object", "jms-byte": "bytes"}
	messageTypes    = map[string]string{"text": "text", "bytes": "bytes"}
)

func (in *Inbound) standIn(alias, f field) {
	if in.has(alias) && !in.has(f) {
		in.set(f, in.fields[alias])
	}
}

func (in *Inbound) translate(alias, f field, words map[string]string) {
	if !in.has(alias) || in.has(f) {
		return
	}
	if word, ok := words[string(bytes.ToLower(bytes.TrimSpace(in.fields[alias])))]; ok {
		in.set(f, []byte(word))
	}
}

func (in *Inbound) convertMode(p *core.Publishing) (err error) {
	persistent := !in.ActiveMQ
	if p.ModeImplied = !in.has(fieldPersistent); !p.ModeImplied {
		persistent, err = ParseBool("persistent", in.fields[fieldPersistent])
	}
	in.view.Flags |= props.HasDeliveryMode
	in.view.DeliveryMode = deliveryMode(persistent)
	return err
}

func deliveryMode(persistent bool) uint8 {
	if persistent {
		return modePersistent
	}
	return modeTransient
}

func (in *Inbound) convertNumbers(p *core.Publishing) (err error) {
	if in.has(fieldPriority) {
		priority, ok := parseInt(in.fields[fieldPriority], 64)
		if !ok {
			return badHeader("priority", in.fields[fieldPriority], "a whole number")
		}
		in.view.Flags |= props.HasPriority
		in.view.Priority = uint8(min(max(priority, 0), math.MaxUint8))
	}
	if in.has(fieldExpiration) {
		in.view.Flags |= props.HasExpiration
		in.view.Expiration = bytes.TrimSpace(in.fields[fieldExpiration])
		if len(in.view.Expiration) > props.MaxShortString {
			return badHeader("expiration", in.view.Expiration, "a number of milliseconds")
		}
	}
	if in.has(fieldTimestamp) {
		if p.SentAt, err = parseTime("timestamp", in.fields[fieldTimestamp]); err != nil {
			return err
		}
		in.view.Flags |= props.HasTimestamp
		in.view.Timestamp = p.SentAt / 1000
	}
	if in.has(fieldExpires) {
		p.Expires, err = parseTime("expires", in.fields[fieldExpires])
		p.NeverExpires = p.Expires == 0
	}
	return err
}

func parseTime(name string, text []byte) (int64, error) {
	ms, ok := parseInt(text, 64)
	if !ok || ms < 0 {
		return 0, badHeader(name, text, "a time in milliseconds since 1970")
	}
	return ms, nil
}

func (in *Inbound) convertText() {
	if in.present&(1<<textPropertyCount-1) == 0 {
		return
	}
	if address := in.fields[replyTo]; len(address) > props.MaxShortString {
		// Without its prefix, a long queue name may still fit.
		if name := amqpReplyTo(address); len(name) <= props.MaxShortString {
			in.fields[replyTo] = name
		}
	}
	for i, target := range textFields(&in.view) {
		switch value := in.fields[i]; {
		case !in.has(field(i)):
		case len(value) > props.MaxShortString:
			in.addProperty([]byte(textProperties[i].overflow), props.Text(value))
		default:
			in.view.Flags |= textProperties[i].flag
			*target = value
		}
	}
}

var (
	bodyKindName = []byte(headerBodyKind)
	bodyKindText = []byte("text")
	bodyKinds    = [][]byte{bodyKindText, []byte("bytes"), []byte("map"), []byte("stream"), []byte("object")}
)

func (in *Inbound) convertBodyKind() error {
	if !in.has(fieldBodyKind) {
		if in.ActiveMQ && !in.has(fieldContentLength) {
			in.addProperty(bodyKindName, props.Text(bodyKindText))
		}
		return nil
	}
	given := bytes.TrimSpace(in.fields[fieldBodyKind])
	for _, kind := range bodyKinds {
		if bytes.EqualFold(given, kind) {
			in.addProperty(bodyKindName, props.Text(kind))
			return nil
		}
	}
	return badHeader(headerBodyKind, given, "one of text, bytes, map, stream and object")
}

func (in *Inbound) convertProperties(p *core.Publishing) (err error) {
	var types map[string]*propertyType
	if in.has(fieldTypes) {
		if text := in.fields[fieldTypes]; string(text) != in.types.text {
			if in.types, err = parseTypes(string(text)); err != nil {
				return err
			}
		}
		types, p.Strict = in.types.byName, in.types.strict
	}
	for _, h := range in.properties {
		if len(h.name) > props.MaxShortString {
			return fault.New(fault.InvalidMessage, "the header name %.80q is longer than %d bytes: shorten it", h.name, props.MaxShortString)
		}
		if !in.names.add(h.name) {
			continue
		}
		value := props.Text(h.value)
		if typ := types[string(h.name)]; typ != nil {
			var ok bool
			if value, ok = typ.parse(h.value); !ok {
				return badHeader(string(h.name), h.value, "of type "+typ.name+", as x-types says")
			}
		}
		in.table = in.table.AppendEntry(h.name, value)
	}
	return nil
}

// addProperty comes before the sender's properties, and so wins over them.
func (in *Inbound) addProperty(name []byte, value props.Value) {
	in.names.add(name)
	in.table = in.table.AppendEntry(name, value)
}
