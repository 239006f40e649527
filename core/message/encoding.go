package message

import (
	"fmt"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// Encoding says how to read a message's properties and body. The numbers are
// stored.
type Encoding uint8

// The encodings that this package reads by itself. The properties of both are a
// props.Block, into which the STOMP adapter packs a frame's headers, and the body
// is opaque.
const (
	AMQP091 Encoding = iota
	STOMP            // its string headers are untyped
)

// The encodings whose adapters register a Codec.
const (
	OpenWire Encoding = STOMP + 1 + iota
	AMQP10
)

// IsBlock says whether the properties are a props.Block.
func (e Encoding) IsBlock() bool { return e <= STOMP }

// View is a message's properties in the terms that all protocols share. Its texts
// may have any length. It borrows from the message.
type View struct {
	props.View
	// SenderAssignsID says that MessageID is the JMSMessageID, as in protocols
	// where a sender gives that.
	SenderAssignsID bool
}

// Codec reads the messages in one encoding. Any goroutine may use it.
type Codec interface {
	// View decodes a message's properties. It is first called when the message is
	// accepted, where an error refuses it.
	View(properties []byte) (View, error)
	// Body gives the body as other protocols are to get it.
	Body(properties, body []byte) []byte
}

// StructureCodec is the Codec of an encoding whose map and stream bodies have types,
// which their JSON would lose.
type StructureCodec interface {
	Codec
	// Structure gives a map body as a table and a stream body as an array, or else false.
	Structure(properties, body []byte) (props.Value, bool)
}

// FieldCodec is the Codec of AMQP 1.0, which alone knows how its receivers see a message.
type FieldCodec interface {
	Codec
	NewFields() Fields
}

// Fields shows messages of any encoding to AMQP filters, one at a time.
type Fields interface {
	// Show replaces the message, which may lack its body. Nil lets go of it.
	Show(*Message, View)
	Lookup(selector.Field) selector.Value
}

// Structure gives the body of a map or stream message whose encoding has types for it.
func (m *Message) Structure() (props.Value, bool) {
	if c, ok := codecs[m.Encoding].(StructureCodec); ok {
		return c.Structure(m.Props, m.Body)
	}
	return props.Value{}, false
}

// PlainBody gives the body as other protocols get it.
func (m *Message) PlainBody() []byte {
	if m.Encoding.IsBlock() {
		return m.Body
	}
	return codecs[m.Encoding].Body(m.Props, m.Body)
}

var (
	codecs [256]Codec
	since  [256]persist.Format
)

// Register is called by the init function of an adapter with an encoding of its own.
// An older Cairn takes a stored message in an unknown encoding for damage, so each new
// encoding needs a new storage format, which is storedSince.
func Register(e Encoding, c Codec, storedSince persist.Format) {
	if e.IsBlock() || codecs[e] != nil {
		panic(fmt.Sprintf("message encoding %d is taken", e))
	}
	codecs[e], since[e] = c, storedSince
}

// StoredSince is the first storage format that may hold a message in this encoding.
func (e Encoding) StoredSince() persist.Format { return max(since[e], persist.Format1) }

func (e Encoding) known() bool { return e.IsBlock() || codecs[e] != nil }

func (e Encoding) decode(properties []byte, v *View) (err error) {
	switch {
	case e.IsBlock():
		v.SenderAssignsID = false
		return v.Parse(properties)
	case e.known():
		*v, err = codecs[e].View(properties)
		return err
	}
	return fmt.Errorf("its encoding %d is unknown", e)
}

// View gives the properties, with the broker's annotations applied.
func (m *Message) View() (v View) {
	m.readView(&v)
	return v
}

func (m *Message) readView(v *View) {
	_ = m.Encoding.decode(m.Props, v) // they were checked when it was accepted
	if m.notes != nil {
		m.notes.apply(v, m.Priority)
	}
}

// Edited says whether the View differs from the sender's Props, because the broker has
// hidden a header such as BCC, or added one such as x-death. An adapter may send Props
// as they are only if it does not.
func (m *Message) Edited() bool { return m.annotations().editsProperties() }

// EditedHeaders gives the headers that the broker has added, which replace the sender's
// of those names, and a table with the names of those that it has hidden.
func (m *Message) EditedHeaders() (added, hidden props.Table) {
	return m.annotations().added, m.annotations().hidden
}

// AsBlock gives the message in the one form that every part of the broker can read
// and write: its Props are a props.Block of its View, and its Body is as other
// protocols get it. That is m itself, unless it has annotated properties or an
// encoding with a Codec.
func (m *Message) AsBlock() *Message {
	if m.Encoding.IsBlock() && !m.Edited() {
		return m
	}
	c, v := *m, m.View()
	if !m.Encoding.IsBlock() {
		moveLongTexts(&v.View)
		if m.Expires != 0 && !v.Has(props.HasExpiration) {
			v.Flags, v.Expiration = v.Flags|props.HasExpiration, m.AppendTimeToLive(nil)
		}
		c.Encoding, c.Body, c.bodyRef = AMQP091, m.PlainBody(), persist.BodyRef{}
	}
	c.Props = v.AppendTo(make([]byte, 0, m.HeadSize()+8))
	if m.notes != nil {
		c.annotate().edits = edits{}
	}
	return &c
}

// moveLongTexts puts each text that is too long for a block in the header x-NAME.
func moveLongTexts(v *props.View) {
	for _, p := range [...]struct {
		flag   props.Flags
		text   []byte
		header string
	}{
		{props.HasContentType, v.ContentType, "x-content-type"}, {props.HasContentEncoding, v.ContentEncoding, "x-content-encoding"},
		{props.HasCorrelationID, v.CorrelationID, "x-correlation-id"}, {props.HasReplyTo, v.ReplyTo, "x-reply-to"},
		{props.HasMessageID, v.MessageID, "x-message-id"}, {props.HasType, v.Type, "x-type"},
		{props.HasAppID, v.AppID, "x-app-id"}, {props.HasUserID, v.UserID, "x-user-id"},
	} {
		if v.Has(p.flag) && len(p.text) > props.MaxShortString {
			v.Flags, v.Headers = v.Flags&^p.flag|props.HasHeaders, v.Headers.With(p.header, props.Text(p.text))
		}
	}
}
