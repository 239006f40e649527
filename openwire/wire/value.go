package wire

import (
	"encoding/binary"
	"iter"
	"math"
)

// Tag says what type a Value has.
type Tag uint8

// The tags.
const (
	TagNull Tag = iota
	TagBool
	TagByte
	TagChar
	TagShort
	TagInt
	TagLong
	TagDouble
	TagFloat
	TagString
	TagBytes
	TagMap
	TagList
	TagLongString
)

// widths are the bytes of the types that are a number.
var widths = [...]int{TagNull: 0, TagBool: 1, TagByte: 1, TagChar: 2, TagShort: 2, TagInt: 4, TagLong: 8, TagDouble: 8, TagFloat: 4}

// Value is a property, or an item of a map or stream body.
type Value struct {
	Tag Tag
	// Bits is a number as it is encoded. Data is a Text, bytes, a Map or a Stream.
	Bits uint64
	Data []byte
}

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{Tag: TagBool, Bits: 1}
	}
	return Value{Tag: TagBool}
}

// Int32 makes an int.
func Int32(n int32) Value { return Value{Tag: TagInt, Bits: uint64(uint32(n))} }

// Int64 makes a long.
func Int64(n int64) Value { return Value{Tag: TagLong, Bits: uint64(n)} }

// String makes a string of any length.
func String(t Text) Value {
	if len(t) > math.MaxInt16 { // Java reads the length of a short one as signed
		return Value{Tag: TagLongString, Data: t}
	}
	return Value{Tag: TagString, Data: t}
}

// Map is a count, and so many names and values. Nil is empty. On bytes that fail
// Validate, it has the entries before the first malformed one.
type Map []byte

// Stream is values in a row.
type Stream []byte

const (
	// MaxDepth is the most nesting that this package follows.
	MaxDepth = 1000
	// MaxName is the most bytes in a name of a valid Map, which is what other protocols hold.
	MaxName = 255
)

// Append adds an entry. It changes m's count in place, so m must not be borrowed.
func (m Map) Append(name Text, v Value) Map {
	if len(m) == 0 {
		m = append(m, 0, 0, 0, 0)
	}
	binary.BigEndian.PutUint32(m, binary.BigEndian.Uint32(m)+1)
	c := codec{buf: m}
	c.bareText(&name)
	return Map(Stream(c.buf).Append(v))
}

// Append adds a value.
func (s Stream) Append(v Value) Stream {
	c := codec{buf: append(s, byte(v.Tag))}
	switch v.Tag {
	case TagString:
		c.bareText((*Text)(&v.Data))
	case TagBytes, TagLongString:
		c.bareBytes(&v.Data)
	case TagMap:
		if c.buf = append(c.buf, v.Data...); len(v.Data) == 0 {
			c.int32(new(int32))
		}
	case TagList:
		var n int32
		for range Stream(v.Data).All() {
			n++
		}
		c.int32(&n)
		c.buf = append(c.buf, v.Data...)
	default:
		for i := widths[v.Tag] - 1; i >= 0; i-- {
			c.buf = append(c.buf, byte(v.Bits>>(8*i)))
		}
	}
	return c.buf
}

// count reads the length of a map or a list. A null map has -1.
func (c *codec) count() (n int32) {
	c.int32(&n)
	return n
}

// value reads one that has at most so many levels of maps and lists.
func (c *codec) value(levels int) (v Value) {
	switch c.byte((*uint8)(&v.Tag)); {
	case int(v.Tag) < len(widths):
		for _, b := range c.take(widths[v.Tag]) {
			v.Bits = v.Bits<<8 | uint64(b)
		}
	case v.Tag == TagString:
		c.bareText((*Text)(&v.Data))
	case v.Tag == TagBytes || v.Tag == TagLongString:
		c.bareBytes(&v.Data)
	case v.Tag > TagLongString:
		c.fail("a value has the unknown type %d", v.Tag)
	case levels <= 0:
		c.fail("its maps and lists are nested too deeply (max-nesting)")
	default:
		v.Data = c.collection(v.Tag, levels)
	}
	return v
}

// collection reads a Map, or a list's count and then its Stream.
func (c *codec) collection(tag Tag, levels int) []byte {
	start := c.buf
	n := c.count()
	if tag == TagList {
		start = c.buf
	}
	for ; n > 0 && c.err == nil; n-- {
		if tag == TagMap {
			var name Text
			if c.bareText(&name); len(name) > MaxName {
				c.fail("the name %.40q has more than %d bytes", name, MaxName)
			}
		}
		c.value(levels - 1)
	}
	return start[:len(start)-len(c.buf)]
}

// Validate allows so many levels of maps and lists, of which m is the first.
func (m Map) Validate(levels int) error {
	c := codec{buf: m, reads: true}
	if len(m) > 0 {
		c.collection(TagMap, min(levels, MaxDepth))
	}
	return c.finish()
}

// Validate is that of Map.
func (s Stream) Validate(levels int) error {
	c := codec{buf: s, reads: true}
	for len(c.buf) > 0 {
		c.value(min(levels, MaxDepth) - 1)
	}
	return c.finish()
}

// All yields the entries in their order.
func (m Map) All() iter.Seq2[Text, Value] {
	return func(yield func(Text, Value) bool) {
		if len(m) == 0 {
			return
		}
		c := codec{buf: m, reads: true}
		for n := c.count(); n > 0; n-- {
			var name Text
			c.bareText(&name)
			if v := c.value(MaxDepth); c.err != nil || !yield(name, v) {
				return
			}
		}
	}
}

// Get finds the first entry of a name.
func (m Map) Get(name string) (Value, bool) {
	for key, v := range m.All() {
		if string(key) == name {
			return v, true
		}
	}
	return Value{}, false
}

// All yields the values in their order.
func (s Stream) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c := (codec{buf: s, reads: true}); len(c.buf) > 0; {
			if v := c.value(MaxDepth); c.err != nil || !yield(v) {
				return
			}
		}
	}
}
