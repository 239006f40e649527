package wire

import (
	"encoding/binary"

	"github.com/cairnmq/cairn/core/props"
)

// codec walks a method's fields in one direction. Decoding consumes buf and
// sets each field; encoding appends each field to buf. One list of fields
// serves both, so the two cannot disagree.
type codec struct {
	buf       []byte
	decoding  bool
	truncated bool // decoding ran out of bytes
}

func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.buf, c.truncated = nil, true
		return nil
	}
	b := c.buf[:n]
	c.buf = c.buf[n:]
	return b
}

// number is an unsigned big-endian integer of size bytes.
func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *codec, v *T, size uint64) {
	if !c.decoding {
		var b [8]byte
		binary.BigEndian.PutUint64(b[:], uint64(*v))
		c.buf = append(c.buf, b[8-size:]...)
		return
	}
	var n uint64
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	*v = T(n)
}

func (c *codec) octet(v *uint8)       { number(c, v, 1) }
func (c *codec) short(v *uint16)      { number(c, v, 2) }
func (c *codec) code(v *Code)         { number(c, v, 2) }
func (c *codec) long(v *uint32)       { number(c, v, 4) }
func (c *codec) methodID(v *MethodID) { number(c, v, 4) }
func (c *codec) longLong(v *uint64)   { number(c, v, 8) }

// bits is a run of up to eight flags, packed into one octet from the low end.
func (c *codec) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	if c.decoding {
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
	}
}

func (c *codec) shortString(v *string) {
	if !c.decoding {
		c.buf = appendShortString(c.buf, cut(*v))
		return
	}
	var n uint8
	c.octet(&n)
	*v = string(c.take(uint64(n)))
}

func (c *codec) longString(v *string) {
	n := uint32(len(*v))
	c.long(&n)
	if c.decoding {
		*v = string(c.take(uint64(n)))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *codec) table(v *props.Table) {
	n := uint32(len(*v))
	c.long(&n)
	if c.decoding {
		*v = append(props.Table(nil), c.take(uint64(n))...)
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// Reserved fields are written empty, and ignored when read.
func (c *codec) reservedBits()        { c.octet(new(uint8)) }
func (c *codec) reservedShort()       { c.short(new(uint16)) }
func (c *codec) reservedShortString() { c.shortString(new(string)) }
func (c *codec) reservedLongString()  { c.longString(new(string)) }

func cut(s string) string { return s[:min(len(s), MaxShortString)] }

func appendShortString(dst []byte, s string) []byte {
	return append(append(dst, byte(len(s))), s...)
}
