package core

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

const (
	defaultPriority = 4
	highestPriority = 9
	topicExchange   = "amq.topic"
)

// Message is a message as it arrived, with the broker's facts beside it. It is
// immutable. Times are epoch milliseconds.
type Message struct {
	ID        MessageID
	Timestamp int64 // when the broker accepted it
	Expires   int64 // 0 is never
	SentAt    int64 // the sender's timestamp, if a text protocol gave one

	Exchange, RoutingKey string
	Props                props.Block
	Body                 []byte
	// Strict lists the headers of a Text message that its sender declared to be
	// strings. Read it with StrictNames.
	Strict string

	failedIn  string // the last queue that the broker moved it out of
	group     uint64 // a hash of its JMSXGroupID, or 0
	deliverAt int64  // the JMSDeliveryTime that its sender asked for, or 0
	copies    copyKeys
	bodyRef   persist.BodyRef // where the body was read from

	// Priority and Persistent include the queue's defaults.
	Priority                uint8
	HasPriority, Persistent bool
	// Text says that it came over a text protocol, whose headers are untyped.
	Text     bool
	preserve bool // it asks for $sys.undelivered
	hasMode  bool // Persistent is the sender's word or a queue's, and no mere default
	// neverExpires says that an Expires of 0 is the sender's word.
	neverExpires bool
	// bridged says that a bridge brought it, so its x-death may be another broker's.
	bridged bool
}

// JMSPriority is the priority from 0 to 9.
func (m *Message) JMSPriority() int {
	if !m.HasPriority {
		return defaultPriority
	}
	return int(min(m.Priority, highestPriority))
}

// AppendDestination appends JMSDestination: /queue/KEY, /topic/KEY or
// /exchange/NAME[/KEY].
func (m *Message) AppendDestination(b []byte) []byte {
	switch m.Exchange {
	case "":
		return append(append(b, "/queue/"...), m.RoutingKey...)
	case topicExchange:
		return append(append(b, "/topic/"...), m.RoutingKey...)
	}
	b = appendSegment(append(b, "/exchange/"...), m.Exchange)
	if m.RoutingKey == "" {
		return b
	}
	return appendSegment(append(b, '/'), m.RoutingKey)
}

func appendSegment(b []byte, s string) []byte {
	for i := range len(s) {
		switch s[i] {
		case '/':
			b = append(b, "%2F"...)
		case '%':
			b = append(b, "%25"...)
		default:
			b = append(b, s[i])
		}
	}
	return b
}

// view reads the properties, which were checked when the message was accepted.
func (m *Message) view() (v props.View) {
	_ = v.Parse(m.Props)
	return v
}

func (m *Message) size() int64 { return int64(len(m.Props) + len(m.Body)) }

func (m *Message) cost() int64 { return m.size() + messageCost }

// MessageID is the JMSMessageID: the broker's random number for one run, and a
// serial within it.
type MessageID struct{ Epoch, Serial uint64 }

const idPrefix = "ID:"

// Append appends the id as text.
func (id MessageID) Append(b []byte) []byte {
	var epoch [8]byte
	binary.BigEndian.PutUint64(epoch[:], id.Epoch)
	b = hex.AppendEncode(append(b, idPrefix...), epoch[:])
	return strconv.AppendUint(append(b, '-'), id.Serial, 10)
}

func (id MessageID) String() string { return string(id.Append(nil)) }

// ParseMessageID reads what Append wrote.
func ParseMessageID(text []byte) (MessageID, bool) {
	text, hasPrefix := bytes.CutPrefix(text, []byte(idPrefix))
	epochText, serialText, _ := bytes.Cut(text, []byte("-"))
	if !hasPrefix || len(epochText) != 16 {
		return MessageID{}, false
	}
	epoch, epochErr := strconv.ParseUint(string(epochText), 16, 64)
	serial, serialErr := strconv.ParseUint(string(serialText), 10, 64)
	return MessageID{epoch, serial}, epochErr == nil && serialErr == nil
}

// The flags that start a stored head.
const (
	headPersistent = 1 << iota
	headHasMode
	headHasPriority
	headText
	headPreserve
	headHasRare // the fields that most messages leave empty follow
	headHasDeliverAt
	headNeverExpires
	headHasCopies
	headBridged
)

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

// AppendHead is for the store: it appends everything but the body.
func (m *Message) AppendHead(b []byte) []byte {
	rare := m.Expires != 0 || m.SentAt != 0 || m.group != 0 || m.Strict != "" || m.failedIn != ""
	b = codec.Uint(b, flagIf(m.Persistent, headPersistent)|flagIf(m.hasMode, headHasMode)|
		flagIf(m.HasPriority, headHasPriority)|flagIf(m.Text, headText)|flagIf(m.preserve, headPreserve)|flagIf(rare, headHasRare)|
		flagIf(m.deliverAt != 0, headHasDeliverAt)|flagIf(m.neverExpires, headNeverExpires)|flagIf(m.copies != "", headHasCopies)|
		flagIf(m.bridged, headBridged))
	b = codec.Uint(binary.BigEndian.AppendUint64(b, m.ID.Epoch), m.ID.Serial)
	b = codec.Uint(codec.Uint(b, uint64(m.Timestamp)), uint64(m.Priority))
	b = codec.Bytes(codec.Bytes(b, m.Exchange), m.RoutingKey)
	if rare {
		b = codec.Uint(codec.Int(codec.Int(b, m.Expires), m.SentAt), m.group)
		b = codec.Bytes(codec.Bytes(b, m.Strict), m.failedIn)
	}
	if m.deliverAt != 0 {
		b = codec.Int(b, m.deliverAt)
	}
	if m.copies != "" {
		b = codec.Bytes(b, string(m.copies))
	}
	return append(b, m.Props...)
}

// Payload is for the store: it gives the body.
func (m *Message) Payload() []byte { return m.Body }

// parseHead fills m from a stored head. Props then points into head, and there
// is no body. Strings that m holds already are reused if they are equal.
func (m *Message) parseHead(head []byte) error {
	r := codec.NewReader(head)
	flags := r.Uint()
	m.Persistent, m.hasMode = flags&headPersistent != 0, flags&headHasMode != 0
	m.HasPriority, m.Text, m.preserve = flags&headHasPriority != 0, flags&headText != 0, flags&headPreserve != 0
	m.ID = MessageID{r.Fixed64(), r.Uint()}
	m.Timestamp, m.Priority = int64(r.Uint()), uint8(r.Uint())
	setText(&m.Exchange, r.Bytes())
	setText(&m.RoutingKey, r.Bytes())
	if flags&headHasRare != 0 {
		m.Expires, m.SentAt, m.group = r.Int(), r.Int(), r.Uint()
		setText(&m.Strict, r.Bytes())
		setText(&m.failedIn, r.Bytes())
	} else {
		m.Expires, m.SentAt, m.group, m.Strict, m.failedIn = 0, 0, 0, "", ""
	}
	m.deliverAt, m.neverExpires, m.bridged = 0, flags&headNeverExpires != 0, flags&headBridged != 0
	if flags&headHasDeliverAt != 0 {
		m.deliverAt = r.Int()
	}
	if m.copies = ""; flags&headHasCopies != 0 {
		m.copies = copyKeys(r.Bytes())
	}
	m.Props, m.Body = r.Rest(), nil
	return r.Err()
}

func setText(s *string, b []byte) {
	if *s != string(b) {
		*s = string(b)
	}
}

// owned gives a copy of a parsed head, with a body, in memory of its own.
func (m *Message) owned(body []byte) *Message {
	c := *m
	data := make([]byte, len(m.Props)+len(body))
	n := copy(data, m.Props)
	copy(data[n:], body)
	c.Props, c.Body = data[:n:n], data[n:]
	return &c
}
