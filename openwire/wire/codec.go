package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// maxNesting bounds commands within commands, such as an advisory's within a dispatch.
const maxNesting = 4

// codec reads fields from the front of buf, or appends them to it. After a fault every
// read gives zero.
type codec struct {
	buf      []byte
	reads    bool
	byFields bool // it takes none of the short ways of usual.go
	depth    int
	err      *Error
}

func (c *codec) fail(format string, args ...any) {
	if c.buf = nil; c.err == nil {
		c.err = &Error{fmt.Sprintf(format, args...)}
	}
}

var errCutShort = &Error{"it ends in the middle of a field"}

// cutShort calls nothing, which keeps the reads small enough to be inlined.
func (c *codec) cutShort() {
	if c.buf = nil; c.err == nil {
		c.err = errCutShort
	}
}

// finish ends a read that was to use all of buf.
func (c *codec) finish() error {
	if len(c.buf) > 0 {
		c.fail("it has %d bytes past its last field", len(c.buf))
	}
	if c.err != nil {
		return c.err
	}
	return nil
}

func (c *codec) take(n int) []byte {
	if n < 0 || n > len(c.buf) {
		c.cutShort()
		return nil
	}
	b := c.buf[:n:n]
	c.buf = c.buf[n:]
	return b
}

// pass reads a byte, or writes and gives the one that it is given.
func (c *codec) pass(b uint8) uint8 {
	switch {
	case !c.reads:
		c.buf = append(c.buf, b)
	case len(c.buf) > 0:
		b, c.buf = c.buf[0], c.buf[1:]
	default:
		c.cutShort()
		return 0
	}
	return b
}

func (c *codec) byte(v *uint8) {
	if b := c.pass(*v); c.reads {
		*v = b
	}
}

func (c *codec) bool(v *bool) {
	if is := c.present(*v); c.reads {
		*v = is
	}
}

// present reads a flag, or writes and gives the one that it is given.
func (c *codec) present(is bool) bool {
	var flag uint8
	if is {
		flag = 1
	}
	return c.pass(flag) != 0
}

func (c *codec) uint16(v *uint16) {
	if !c.reads {
		c.buf = binary.BigEndian.AppendUint16(c.buf, *v)
	} else if b := c.buf; len(b) >= 2 {
		*v, c.buf = binary.BigEndian.Uint16(b), b[2:]
	} else {
		c.cutShort()
	}
}

func (c *codec) int32(v *int32) {
	if !c.reads {
		c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(*v))
	} else if b := c.buf; len(b) >= 4 {
		*v, c.buf = int32(binary.BigEndian.Uint32(b)), b[4:]
	} else {
		c.cutShort()
	}
}

func (c *codec) int64(v *int64) {
	if !c.reads {
		c.buf = binary.BigEndian.AppendUint64(c.buf, uint64(*v))
	} else if b := c.buf; len(b) >= 8 {
		*v, c.buf = int64(binary.BigEndian.Uint64(b)), b[8:]
	} else {
		c.cutShort()
	}
}

// MaxText is the most bytes in a Text that is a field or a name. Callers refuse or move
// a longer one; here it would be cut.
const MaxText = math.MaxUint16

func (c *codec) text(v *Text) {
	if c.present(*v != nil) {
		c.bareText(v)
	}
}

func (c *codec) bareText(v *Text) {
	if !c.reads {
		text := v.Cut(MaxText)
		c.buf = append(binary.BigEndian.AppendUint16(c.buf, uint16(len(text))), text...)
	} else if b := c.take(2); b != nil {
		*v = c.take(int(binary.BigEndian.Uint16(b)))
	}
}

func (c *codec) bytes(v *[]byte) {
	if c.present(*v != nil) {
		c.bareBytes(v)
	}
}

func (c *codec) bareBytes(v *[]byte) {
	n := int32(len(*v))
	if c.int32(&n); c.reads {
		*v = c.take(int(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// object begins a nested object of a type from first to last, and is false if that is null.
func (c *codec) object(t *Type, first, last Type) bool {
	if !c.present(*t != 0) {
		return false
	}
	if c.byte((*uint8)(t)); *t < first || *t > last {
		c.fail("it has an object of type %d where one of type %d belongs", *t, first)
		*t = 0
		return false
	}
	return true
}

// objectOf is object for a field that has one type.
func (c *codec) objectOf(t Type, is bool) bool {
	var actual Type
	if is {
		actual = t
	}
	return c.object(&actual, t, t)
}

// command is a nested command, or nil.
func (c *codec) command(v *Command) {
	var t Type
	if *v != nil {
		t = (*v).Type()
	}
	if !c.object(&t, TypeWireFormatInfo, TypeIntegerResponse) {
		return
	}
	if c.reads {
		if *v = newCommand(t); *v == nil || c.depth == maxNesting {
			c.fail("it has a command of type %d where that cannot be", t)
			return
		}
	}
	// A copy goes through the interface, so that c itself can stay on the stack.
	inner := &codec{buf: c.buf, reads: c.reads, depth: c.depth + 1}
	(*v).fields(inner)
	c.buf, c.err = inner.buf, inner.err
}

// array begins an array of so many items, and gives how many it has. An empty one is
// written as null.
func (c *codec) array(items int) int {
	if !c.present(items > 0) {
		return 0
	}
	n := uint16(items)
	c.uint16(&n)
	return int(n)
}

// brokerPath is a list of brokers' ids, which only networks of brokers use. It is
// skipped, and written as null.
func (c *codec) brokerPath() {
	for n := c.array(0); n > 0 && c.err == nil; n-- {
		var id Text
		c.id(TypeBrokerID, &id)
	}
}
