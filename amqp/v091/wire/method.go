package wire

import (
	"encoding/binary"
	"fmt"
)

// The classes.
const (
	ClassConnection = 10
	ClassChannel    = 20
	ClassAccess     = 30
	ClassExchange   = 40
	ClassQueue      = 50
	ClassBasic      = 60
	ClassConfirm    = 85
	ClassTx         = 90
)

// MethodID is a class number and a method number, as they lead a method frame.
type MethodID uint32

// Class gives the class number.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// String gives the specification's name, such as basic.get-ok.
func (id MethodID) String() string {
	if m, ok := methods[id]; ok {
		return m.name
	}
	return fmt.Sprintf("%d.%d", id.Class(), uint16(id))
}

// Method is a pointer to one of this package's method structs.
type Method interface {
	ID() MethodID
	// fields names the fields in wire order, for decoding and encoding alike.
	fields(c *codec)
}

type methodEntry struct {
	name   string
	create func() Method
}

func entry[T any, P interface {
	*T
	Method
}](name string) methodEntry {
	return methodEntry{name, func() Method { return P(new(T)) }}
}

// MethodOf says which method a method frame's payload holds: 0 if it is too
// short to tell.
func MethodOf(payload []byte) MethodID {
	if len(payload) < 4 {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// ParseMethod decodes the payload of a method frame. The result shares no
// memory with it. The insides of tables are not checked.
func ParseMethod(payload []byte) (Method, error) {
	if len(payload) < 4 {
		return nil, fmt.Errorf("%w: a method of %d bytes", ErrMalformed, len(payload))
	}
	id := MethodOf(payload)
	known, ok := methods[id]
	if !ok {
		return nil, fmt.Errorf("%w %s", ErrUnknownMethod, id)
	}
	m := known.create()
	c := codec{buf: payload[4:], decoding: true}
	m.fields(&c)
	if c.truncated || len(c.buf) > 0 {
		return nil, errFields(id)
	}
	return m, nil
}

func errFields(id MethodID) error {
	return fmt.Errorf("%w: the fields of %s do not match the frame's size", ErrMalformed, id)
}

// AppendMethod encodes m as a frame. A short string is cut to MaxShortString.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	start := len(dst)
	dst = AppendPrefix(dst, FrameMethod, channel, 0)
	c := codec{buf: binary.BigEndian.AppendUint32(dst, uint32(m.ID()))}
	m.fields(&c)
	binary.BigEndian.PutUint32(c.buf[start+3:], uint32(len(c.buf)-start-prefixSize))
	return append(c.buf, FrameEnd)
}
