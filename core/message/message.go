// Package message is a message as the broker keeps it: the sender's bytes, a tag
// that says which protocol wrote them, and the broker's annotations beside them.
// It is not offered as Go API.
//
// The sender's bytes are never rewritten. What the broker adds or hides, such as a
// dead letter's history or a BCC header, is an annotation. Whoever needs to look
// inside a message asks for its View, which is the same for every protocol and has
// the annotations applied. So a protocol needs one Codec, and no converter for
// each other protocol.
package message

import (
	"strconv"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const (
	// DefaultPriority is JMS's, for a message that names none.
	DefaultPriority = 4
	highestPriority = 9
	// TopicExchange is the exchange behind JMS's topics.
	TopicExchange = "amq.topic"
	// MaxName is the most bytes in the name of a queue or an exchange, or in a key.
	MaxName = 255
)

// The values of props.View.DeliveryMode.
const (
	ModeTransient  = 1
	ModePersistent = 2
)

// Message is immutable, so any number of queues may share it: what changes one
// gives a copy. Times are epoch milliseconds.
type Message struct {
	// Props and Body are the sender's bytes, in that Encoding.
	Props, Body []byte

	ID        ID
	Timestamp int64 // when the broker accepted it
	Expires   int64 // 0 is never
	SentAt    int64 // the sender's timestamp, if its protocol has milliseconds

	Exchange, RoutingKey string
	// Strict lists the headers of a STOMP message that its sender declared to be
	// strings. Read it with StrictNames.
	Strict string

	group    uint64
	assigned uint64          // a hash of its AssignedID, or 0
	notes    *annotations    // nil for most messages
	bodyRef  persist.BodyRef // where the body was read from

	Encoding Encoding
	// Priority and Persistent include the queue's defaults.
	Priority                uint8
	HasPriority, Persistent bool
	// TextImplied says that its protocol's custom makes the body text, unless a header
	// names another kind.
	TextImplied  bool
	preserve     bool
	hasMode      bool // Persistent is the sender's word or a queue's, and no mere default
	neverExpires bool // an Expires of 0 is the sender's word
	bridged      bool // a bridge brought it, so its x-death may be another broker's
	inherited    bool // FailedIn is a queue of the broker that it was migrated from
}

// JMSPriority is the priority from 0 to 9.
func (m *Message) JMSPriority() int {
	if !m.HasPriority {
		return DefaultPriority
	}
	return int(min(m.Priority, highestPriority))
}

// AppendTimeToLive appends the milliseconds from Timestamp to Expires, within what an
// AMQP client may publish again.
func (m *Message) AppendTimeToLive(b []byte) []byte {
	return strconv.AppendInt(b, min(max(m.Expires-m.Timestamp, 0), settings.MaxDuration), 10)
}

// AppendDestination appends JMSDestination: /queue/KEY, /topic/KEY or
// /exchange/NAME[/KEY].
func (m *Message) AppendDestination(b []byte) []byte {
	switch m.Exchange {
	case "":
		return append(append(b, "/queue/"...), m.RoutingKey...)
	case TopicExchange:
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

// Untyped says whether the message's string headers may stand for numbers and
// booleans too, as in a text protocol.
func (m *Message) Untyped() bool { return m.Encoding == STOMP }

// Group is a hash of the message's JMSXGroupID, or 0 if it has none.
func (m *Message) Group() uint64 { return m.group }

// ClosesGroup says whether the message has a JMSXGroupSeq of -1, which lets its
// group move to another consumer.
func (m *Message) ClosesGroup() bool {
	v := m.View()
	value, found := v.Headers.Get("JMSXGroupSeq")
	if !found {
		return false
	}
	n, _ := value.WholeNumber()
	return n == -1
}

// Preserved says whether the sender has asked for the message to be kept, if it is
// undeliverable and its queue has no place for it.
func (m *Message) Preserved() bool { return m.preserve }

// BodyRef says where the store has the body, if it was read from a pack.
func (m *Message) BodyRef() persist.BodyRef { return m.bodyRef }

// HeadSize is about the bytes of everything but the body.
func (m *Message) HeadSize() int { return len(m.Props) + len(m.annotations().added) }

// Size is about the bytes of the message.
func (m *Message) Size() int64 { return int64(m.HeadSize() + len(m.Body)) }

// Defaults is what a queue supplies where a sender has said nothing.
type Defaults struct {
	Priority         int16 // or negative
	Expires          int64 // or 0
	HasMode          bool  // Persistent applies
	Persistent       bool
	AlwaysPersistent bool // whatever the sender said
}

// WithDefaults gives a copy with the defaults filled in, or m if it has no use for them.
func (m *Message) WithDefaults(d Defaults) *Message {
	if d.Priority < 0 && d.Expires == 0 && !d.HasMode && (m.Persistent || !d.AlwaysPersistent) {
		return m
	}
	c := *m
	if !c.HasPriority && d.Priority >= 0 {
		c.Priority, c.HasPriority = uint8(d.Priority), true
	}
	if c.Expires == 0 && !c.neverExpires && !c.IsSchedule() {
		c.Expires = d.Expires
	}
	if !c.hasMode && d.HasMode {
		c.Persistent, c.hasMode = d.Persistent, true
		// A mode in the properties is then only the adapter's default.
		if v := m.View(); c.Persistent != m.Persistent && v.Has(props.HasDeliveryMode) && c.Encoding == STOMP {
			c.annotate().setMode(c.Persistent)
		}
	}
	c.Persistent = c.Persistent || d.AlwaysPersistent
	return &c
}
