package message

import (
	"fmt"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

// Format tags the encoding of a message's properties and body. The numbers are
// stored.
type Format uint8

// The formats that this package reads by itself. The properties of both are a
// props.Block, into which the STOMP adapter packs a frame's headers, and the body
// is opaque.
const (
	AMQP091 Format = iota
	STOMP          // its string headers are untyped
)

// IsBlock says whether the properties are a props.Block.
func (f Format) IsBlock() bool { return f <= STOMP }

// View is a message's properties in the terms that all protocols share. Its texts
// may have any length. It borrows from the message.
type View struct {
	props.View
	// SenderAssignsID says that MessageID is the JMSMessageID, as in protocols
	// where a sender gives that.
	SenderAssignsID bool
}

// Codec reads the messages of one format. Any goroutine may use it.
type Codec interface {
	// View decodes a message's properties. It is first called when the message is
	// accepted, where an error refuses it.
	View(properties []byte) (View, error)
	// Body gives the body as other protocols are to get it.
	Body(properties, body []byte) []byte
}

var codecs [256]Codec

// Register is called by the init function of an adapter with a format of its own.
func Register(f Format, c Codec) {
	if f.IsBlock() || codecs[f] != nil {
		panic(fmt.Sprintf("message format %d is taken", f))
	}
	codecs[f] = c
}

func (f Format) known() bool { return f.IsBlock() || codecs[f] != nil }

func (f Format) decode(properties []byte, v *View) (err error) {
	switch {
	case f.IsBlock():
		v.SenderAssignsID = false
		return v.Parse(properties)
	case f.known():
		*v, err = codecs[f].View(properties)
		return err
	}
	return fmt.Errorf("its format %d is unknown", f)
}

// View gives the properties, with the broker's annotations applied.
func (m *Message) View() (v View) {
	m.readView(&v)
	return v
}

func (m *Message) readView(v *View) {
	_ = m.Format.decode(m.Props, v) // they were checked when it was accepted
	if m.notes != nil {
		m.notes.apply(&v.View, m.Priority)
	}
}

// AsBlock gives the message in the one form that every part of the broker can read
// and write: its Props are a props.Block of its View, and its Body is as other
// protocols get it. That is m itself, unless it has annotated properties or a
// format with a Codec.
func (m *Message) AsBlock() *Message {
	if m.Format.IsBlock() && !m.annotations().editsProperties() {
		return m
	}
	c, v := *m, m.View()
	if !m.Format.IsBlock() {
		moveLongTexts(&v.View)
		c.Format, c.Body, c.bodyRef = AMQP091, codecs[m.Format].Body(m.Props, m.Body), persist.BodyRef{}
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
