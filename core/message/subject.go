package message

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
)

// Subject shows a message to selectors. It is reused, to spare allocations.
type Subject struct {
	message *Message
	count   uint32 // JMSXDeliveryCount
	seen    bool
	view    View
	text    []byte
	fields  Fields // made when an AMQP filter first asks
	// shown says that fields has been given this message.
	shown bool
}

// Load makes s show a message that has failed so many deliveries, and that a
// consumer may have seen.
func (s *Subject) Load(m *Message, failures uint32, seen bool) {
	s.message, s.count, s.seen, s.text = m, failures+1, seen, s.text[:0]
	m.readView(&s.view)
	s.shown = false
}

// Clear lets go of the message.
func (s *Subject) Clear() {
	if s.message, s.view, s.shown = nil, (View{}), false; s.fields != nil {
		s.fields.Show(nil, View{})
	}
}

// Matches tries one selector on a message. A nil one matches.
func (s *Subject) Matches(sel *selector.Selector, m *Message, failures uint32, seen bool) bool {
	if sel == nil {
		return true
	}
	s.Load(m, failures, seen)
	defer s.Clear()
	return sel.Match(s)
}

// IsFixed says whether a name in a selector has one value for as long as a message
// stays in a queue.
func IsFixed(name string) bool { return name != "JMSRedelivered" && name != "JMSXDeliveryCount" }

var (
	persistentText    = []byte("PERSISTENT")
	nonPersistentText = []byte("NON_PERSISTENT")
)

// Lookup resolves a field of an AMQP filter or a JMS name, or else a property.
func (s *Subject) Lookup(name string) selector.Value {
	if field, ok := selector.FieldNamed(name); ok {
		return s.amqpField(field)
	}
	if strings.HasPrefix(name, "JMS") {
		if v, ok := s.jmsField(name); ok {
			return v
		}
	}
	if name == "amqp-message-id" { // the sender's own id
		if v, ok := s.property(props.HasMessageID, s.view.MessageID, "x-message-id"); ok {
			return v
		}
	}
	v, ok := s.view.Headers.Get(name)
	if !ok {
		return selector.Value{}
	}
	return selector.Of(v, s.message.Untyped() && !s.message.isStrict(name))
}

func (s *Subject) amqpField(field selector.Field) selector.Value {
	if s.fields == nil {
		c, ok := codecs[AMQP10].(FieldCodec)
		if !ok { // a test's broker may lack that protocol
			return selector.Value{}
		}
		s.fields = c.NewFields()
	}
	if !s.shown {
		s.fields.Show(s.message, s.view)
		s.shown = true
	}
	return s.fields.Lookup(field)
}

func (s *Subject) jmsField(name string) (selector.Value, bool) {
	m, v, start := s.message, &s.view, len(s.text)
	switch name {
	case "JMSMessageID":
		if v.SenderAssignsID {
			return selector.String(v.MessageID), true
		}
		s.text = m.ID.Append(s.text)
		return selector.String(s.text[start:]), true
	case "JMS_CairnID": // unique, even where senders repeat their ids
		s.text = m.ID.Append(s.text)
		return selector.String(s.text[start:]), true
	case "JMS_CairnCopyID":
		s.text = m.AppendCopyID(s.text)
		return selector.String(s.text[start:]), true
	case "JMSDestination":
		s.text = m.AppendDestination(s.text)
		return selector.String(s.text[start:]), true
	case "JMSTimestamp":
		if v.SenderAssignsID {
			return selector.Int(m.SentAt), true
		}
		return selector.Int(m.Timestamp), true
	case "JMSDeliveryTime":
		return selector.Int(cmp.Or(m.DeliverAt(), m.Timestamp)), true
	case "JMSExpiration":
		return selector.Int(m.Expires), true
	case "JMSPriority":
		return selector.Int(int64(m.JMSPriority())), true
	case "JMSRedelivered":
		return selector.Bool(s.seen), true
	case "JMSXDeliveryCount":
		return selector.Int(int64(s.count)), true
	case "JMSDeliveryMode":
		if m.Persistent {
			return selector.String(persistentText), true
		}
		return selector.String(nonPersistentText), true
	case "JMSCorrelationID":
		return s.property(props.HasCorrelationID, v.CorrelationID, "x-correlation-id")
	case "JMSReplyTo":
		return s.property(props.HasReplyTo, v.ReplyTo, "x-reply-to")
	case "JMSType":
		return s.property(props.HasType, v.Type, "x-type")
	}
	return selector.Value{}, false
}

// property gives a short property, or the header that holds it when it is too
// long to be one.
func (s *Subject) property(flag props.Flags, value []byte, header string) (selector.Value, bool) {
	if s.view.Has(flag) {
		return selector.String(value), true
	}
	if v, ok := s.view.Headers.Get(header); ok {
		return selector.Of(v, false), true
	}
	return selector.Value{}, false
}
