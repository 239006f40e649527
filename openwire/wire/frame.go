// Package wire reads and writes OpenWire, versions 10 to 12, in its loose encoding
// and without caching, for servers and clients alike. It is not offered as Go API.
//
// A frame is a length, a type and that type's fields. Each type lists its fields once,
// in a method that both reads and writes them. What is decoded borrows from the frame.
package wire

import (
	"encoding/binary"
	"fmt"
)

// The versions whose commands have the layout of this package.
const (
	OldestVersion = 10
	NewestVersion = 12
)

// Type is the byte that names a command, or an object inside one.
type Type uint8

// The types.
const (
	TypeWireFormatInfo         Type = 1
	TypeBrokerInfo             Type = 2
	TypeConnectionInfo         Type = 3
	TypeSessionInfo            Type = 4
	TypeConsumerInfo           Type = 5
	TypeProducerInfo           Type = 6
	TypeTransactionInfo        Type = 7
	TypeDestinationInfo        Type = 8
	TypeRemoveSubscriptionInfo Type = 9
	TypeKeepAliveInfo          Type = 10
	TypeShutdownInfo           Type = 11
	TypeRemoveInfo             Type = 12
	TypeConnectionError        Type = 16
	TypeConsumerControl        Type = 17
	TypeConnectionControl      Type = 18
	TypeProducerAck            Type = 19
	TypeMessagePull            Type = 20
	TypeMessageDispatch        Type = 21
	TypeMessageAck             Type = 22
	TypePlainMessage           Type = 23
	TypeBytesMessage           Type = 24
	TypeMapMessage             Type = 25
	TypeObjectMessage          Type = 26
	TypeStreamMessage          Type = 27
	TypeTextMessage            Type = 28
	TypeBlobMessage            Type = 29
	TypeResponse               Type = 30
	TypeExceptionResponse      Type = 31
	TypeDataArrayResponse      Type = 33
	TypeIntegerResponse        Type = 34

	TypeQueue            Type = 100
	TypeTopic            Type = 101
	TypeTempQueue        Type = 102
	TypeTempTopic        Type = 103
	TypeMessageID        Type = 110
	TypeLocalTransaction Type = 111
	TypeXATransaction    Type = 112
	TypeConnectionID     Type = 120
	TypeSessionID        Type = 121
	TypeConsumerID       Type = 122
	TypeProducerID       Type = 123
	TypeBrokerID         Type = 124
)

// IsMessage says whether a command of this type is a Message.
func (t Type) IsMessage() bool { return t >= TypePlainMessage && t <= TypeBlobMessage }

// Command is what a frame holds.
type Command interface {
	Type() Type
	Head() *Header
	fields(c *codec)
}

// Header begins every command but WireFormatInfo.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Head implements Command.
func (h *Header) Head() *Header { return h }

func (h *Header) fields(c *codec) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

func newCommand(t Type) Command {
	switch t {
	case TypeWireFormatInfo:
		return new(WireFormatInfo)
	case TypeBrokerInfo:
		return new(BrokerInfo)
	case TypeConnectionInfo:
		return new(ConnectionInfo)
	case TypeSessionInfo:
		return new(SessionInfo)
	case TypeConsumerInfo:
		return new(ConsumerInfo)
	case TypeProducerInfo:
		return new(ProducerInfo)
	case TypeTransactionInfo:
		return new(TransactionInfo)
	case TypeDestinationInfo:
		return new(DestinationInfo)
	case TypeRemoveSubscriptionInfo:
		return new(RemoveSubscriptionInfo)
	case TypeKeepAliveInfo:
		return new(KeepAliveInfo)
	case TypeShutdownInfo:
		return new(ShutdownInfo)
	case TypeRemoveInfo:
		return new(RemoveInfo)
	case TypeConnectionError:
		return new(ConnectionError)
	case TypeConsumerControl:
		return new(ConsumerControl)
	case TypeConnectionControl:
		return new(ConnectionControl)
	case TypeProducerAck:
		return new(ProducerAck)
	case TypeMessagePull:
		return new(MessagePull)
	case TypeMessageDispatch:
		return new(MessageDispatch)
	case TypeMessageAck:
		return new(MessageAck)
	case TypeResponse, TypeExceptionResponse, TypeDataArrayResponse, TypeIntegerResponse:
		return &Response{Kind: t}
	}
	if t.IsMessage() {
		return &Message{Kind: t}
	}
	return nil
}

// PrefixSize is the bytes of a frame's length.
const PrefixSize = 4

// FrameSize gives the size, prefix included, of the frame that input begins with. It
// is 0 until the prefix is whole.
func FrameSize(input []byte) int64 {
	if len(input) < PrefixSize {
		return 0
	}
	return PrefixSize + int64(binary.BigEndian.Uint32(input))
}

// Error says that a frame is malformed.
type Error struct{ Reason string }

func (e *Error) Error() string { return "malformed OpenWire frame: " + e.Reason }

// Decoder decodes frames. It reuses one Message, MessageAck, MessageDispatch and
// Response, so each of those is valid until its next call. The zero value is ready.
type Decoder struct {
	codec    codec
	message  Message
	ack      MessageAck
	dispatch MessageDispatch
	response Response
}

// Decode reads a frame, prefix included. With an error it gives the fields before the
// fault, if the type is known.
func (d *Decoder) Decode(frame []byte) (Command, error) {
	if len(frame) <= PrefixSize {
		return nil, &Error{"it is empty"}
	}
	var command Command
	switch t, fields := Type(frame[PrefixSize]), frame[PrefixSize+1:]; {
	case t.IsMessage():
		if d.message = (Message{Kind: t}); isAll(d.message.cut(fields)) {
			return &d.message, nil
		}
		d.message = Message{Kind: t}
		command = &d.message
	case t == TypeMessageAck:
		d.ack = MessageAck{}
		command = &d.ack
	case t == TypeMessageDispatch:
		if d.dispatch = (MessageDispatch{}); isAll(d.dispatch.cut(fields)) {
			return &d.dispatch, nil
		}
		d.dispatch = MessageDispatch{}
		command = &d.dispatch
	case t == TypeResponse:
		d.response = Response{Kind: t}
		command = &d.response
	default:
		if command = newCommand(t); command == nil {
			return nil, &Error{fmt.Sprintf("its type %d is no command that this broker has", t)}
		}
	}
	d.codec = codec{buf: frame[PrefixSize+1:], reads: true}
	command.fields(&d.codec)
	err := d.codec.finish()
	d.codec.buf = nil
	return command, err
}

// isAll says whether a cut has succeeded, and has left nothing.
func isAll(rest []byte) bool { return rest != nil && len(rest) == 0 }

// Append appends a command as a frame.
func Append(dst []byte, command Command) []byte {
	c := codec{buf: append(dst, 0, 0, 0, 0, byte(command.Type()))}
	command.fields(&c)
	return endFrame(c.buf, len(dst), 0)
}

// endFrame sets the length of the frame at start, which has more bytes elsewhere.
func endFrame(buf []byte, start, more int) []byte {
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-PrefixSize+more))
	return buf
}
