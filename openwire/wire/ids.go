package wire

import (
	"bytes"
	"strconv"
)

// The zero value of each type here is null.

// id is an object that is just a text: a connection's or a broker's id.
func (c *codec) id(t Type, v *Text) {
	if c.objectOf(t, *v != nil) {
		c.text(v)
	}
}

// SessionID names a session.
type SessionID struct {
	Connection Text
	Value      int64
}

func (id *SessionID) bare(c *codec) {
	c.text(&id.Connection)
	c.int64(&id.Value)
}

// ConsumerID names a consumer.
type ConsumerID struct {
	Connection     Text
	Session, Value int64
}

func (id *ConsumerID) code(c *codec) {
	if c.objectOf(TypeConsumerID, id.Connection != nil) {
		id.bare(c)
	}
}

func (id *ConsumerID) bare(c *codec) {
	c.text(&id.Connection)
	c.int64(&id.Session)
	c.int64(&id.Value)
}

// ProducerID names a producer.
type ProducerID struct {
	Connection     Text
	Session, Value int64
}

func (id *ProducerID) code(c *codec) {
	if c.objectOf(TypeProducerID, id.Connection != nil) {
		id.bare(c)
	}
}

func (id *ProducerID) bare(c *codec) {
	c.text(&id.Connection)
	c.int64(&id.Value)
	c.int64(&id.Session)
}

// MessageID names a message by its producer, unless Text is set. A client gives
// BrokerSequence back as it got it.
type MessageID struct {
	Text                     Text
	Producer                 ProducerID
	Sequence, BrokerSequence int64
}

// IsNull says whether the id is absent.
func (id *MessageID) IsNull() bool { return id.Text == nil && id.Producer.Connection == nil }

func (id *MessageID) code(c *codec) {
	if c.objectOf(TypeMessageID, !id.IsNull()) {
		c.text(&id.Text)
		id.Producer.code(c)
		c.int64(&id.Sequence)
		c.int64(&id.BrokerSequence)
	}
}

// AppendJMS appends the JMSMessageID that a Java client shows, in UTF-8.
func (id *MessageID) AppendJMS(b []byte) []byte {
	if id.Text != nil {
		if len(id.Text) < 3 || string(id.Text[:3]) != "ID:" {
			b = append(b, "ID:"...)
		}
		return append(b, id.Text.UTF8()...)
	}
	b = append(b, id.Producer.Connection.UTF8()...)
	for _, n := range [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence} {
		b = strconv.AppendInt(append(b, ':'), n, 10)
	}
	return b
}

// IDFormatter is AppendJMS for ids that mostly have one producer. The zero value is ready.
type IDFormatter struct {
	producer ProducerID
	prefix   []byte // all but the sequence
}

// longestPrefix bounds what an IDFormatter keeps.
const longestPrefix = 256

// Append is id.AppendJMS.
func (f *IDFormatter) Append(b []byte, id *MessageID) []byte {
	p := &id.Producer
	if id.Text != nil || len(p.Connection) == 0 || len(p.Connection) > longestPrefix {
		return id.AppendJMS(b)
	}
	if p.Session != f.producer.Session || p.Value != f.producer.Value || !bytes.Equal(p.Connection, f.producer.Connection) {
		f.producer = ProducerID{bytes.Clone(p.Connection), p.Session, p.Value}
		f.prefix = bytes.TrimSuffix((&MessageID{Producer: *p}).AppendJMS(f.prefix[:0]), []byte("0"))
	}
	return strconv.AppendInt(append(b, f.prefix...), id.Sequence, 10)
}

// TransactionID names a transaction.
type TransactionID struct {
	Kind Type // TypeLocalTransaction or TypeXATransaction

	Value      int64 // of a local one
	Connection Text

	FormatID       int32 // of an XA one
	Global, Branch []byte
}

func (id *TransactionID) code(c *codec) {
	switch {
	case !c.object(&id.Kind, TypeLocalTransaction, TypeXATransaction):
	case id.Kind == TypeLocalTransaction:
		c.int64(&id.Value)
		c.id(TypeConnectionID, &id.Connection)
	default:
		c.int32(&id.FormatID)
		c.bytes(&id.Global)
		c.bytes(&id.Branch)
	}
}

// Destination is a queue or a topic. Its name may list several, between commas.
type Destination struct {
	Kind Type // from TypeQueue to TypeTempTopic
	Name Text
}

func (d *Destination) code(c *codec) {
	if c.object(&d.Kind, TypeQueue, TypeTempTopic) {
		c.text(&d.Name)
	}
}

// Exception is a Java exception. A client makes one of the class that it names.
type Exception struct{ Class, Message Text }

func (e *Exception) code(c *codec) {
	if c.present(e.Class != nil) {
		c.text(&e.Class)
		c.text(&e.Message)
	}
}
