package content

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// converter gives values the types that all protocols share.
type converter struct {
	// left is how many more elements it takes. Arrays of nulls can have far more of
	// them than bytes, and each would take a byte.
	left  int
	lossy bool // it has left something out
}

func newConverter(encoded []byte) converter { return converter{left: len(encoded) + 256} }

// Table converts a map that has passed Validate. It is false if an entry does not fit.
func Table(m wire.Value) (props.Table, bool) {
	c := newConverter(m)
	t := c.table(m)
	return t, !c.lossy
}

// Value is Table for any value.
func Value(v wire.Value) (props.Value, bool) {
	c := newConverter(v)
	converted := c.convert(v)
	return converted, !c.lossy
}

// Annotations converts those that a receiver adds to a message. The names that do not begin
// with "x-" are reserved by the specification.
func Annotations(m wire.Value, maxNesting int) (props.Table, error) {
	if err := m.Validate(maxNesting); err != nil {
		return nil, err
	}
	headers, whole := Table(m)
	for name := range headers.All() {
		whole = whole && bytes.HasPrefix(name, []byte("x-"))
	}
	if !whole {
		return nil, fault.New(fault.Invalid, `the name of a message annotation must begin with "x-", and have at most %d bytes`, props.MaxShortString)
	}
	return headers, nil
}

func (c *converter) convert(v wire.Value) props.Value {
	n, isInteger := v.Int()
	switch v.Type() {
	case wire.TypeBool:
		return props.Bool(v.IsTrue())
	case wire.TypeByte:
		return props.Int8(int8(n))
	case wire.TypeShort:
		return props.Int16(int16(n))
	case wire.TypeInt:
		return props.Int32(int32(n))
	case wire.TypeUbyte:
		return props.Uint8(uint8(n))
	case wire.TypeUshort:
		return props.Uint16(uint16(n))
	case wire.TypeUint:
		return props.Uint32(uint32(n))
	case wire.TypeLong, wire.TypeUlong:
		if large, _ := v.Uint(); !isInteger {
			return props.Text(strconv.AppendUint(nil, large, 10))
		}
		return props.Int64(n)
	case wire.TypeFloat:
		f, _ := v.Float()
		return props.Float32(float32(f))
	case wire.TypeDouble:
		f, _ := v.Float()
		return props.Float64(f)
	case wire.TypeChar:
		r, _ := v.Char()
		return props.Text(utf8.AppendRune(nil, r))
	case wire.TypeTimestamp:
		ms, _ := v.Timestamp()
		return props.Timestamp(ms / 1000)
	case wire.TypeUUID:
		return props.Text(appendUUID(nil, v.Payload()))
	case wire.TypeString, wire.TypeSymbol:
		return props.Text(v.Payload())
	case wire.TypeBinary, wire.TypeDecimal32, wire.TypeDecimal64, wire.TypeDecimal128:
		return props.Bytes(v.Payload())
	case wire.TypeList, wire.TypeArray:
		return c.appendItems(nil, v).Value()
	case wire.TypeMap:
		return props.Nested(c.table(v))
	case wire.TypeDescribed:
		return c.convert(v.Content())
	}
	return props.Void()
}

func (c *converter) appendItems(items props.List, list wire.Value) props.List {
	for item := range list.Items() {
		if c.left--; c.left < 0 {
			c.lossy = true
			break
		}
		items = items.Append(c.convert(item))
	}
	return items
}

func (c *converter) table(m wire.Value) (t props.Table) {
	for key, value := range m.Entries() {
		name, isText := key.Bytes()
		if !isText {
			name = c.convert(key).AppendText(nil)
		}
		if len(name) > props.MaxShortString {
			c.lossy = true
			continue
		}
		t = t.AppendEntry(name, c.convert(value))
	}
	return t
}

// Map converts a table, to a map whose keys are strings.
func Map(t props.Table) wire.Value { return valueOf(props.Nested(t), wire.String[[]byte]) }

// valueOf converts a value of another protocol. Key makes the keys of its tables.
func valueOf(v props.Value, key func([]byte) wire.Value) wire.Value {
	n, _ := v.Int()
	f, _ := v.Float()
	raw, _ := v.Raw()
	switch v.Type() {
	case props.TypeBool:
		return wire.Bool(v.IsTrue())
	case props.TypeInt8:
		return wire.Byte(int8(n))
	case props.TypeInt16:
		return wire.Short(int16(n))
	case props.TypeInt32:
		return wire.Int(int32(n))
	case props.TypeInt64, props.TypeInt64Alt:
		return wire.Long(n)
	case props.TypeUint8:
		return wire.Ubyte(uint8(n))
	case props.TypeUint16:
		return wire.Ushort(uint16(n))
	case props.TypeUint32:
		return wire.Uint(uint32(n))
	case props.TypeFloat32:
		return wire.Float(float32(f))
	case props.TypeFloat64, props.TypeDecimal:
		return wire.Double(f)
	case props.TypeTimestamp:
		seconds, _ := v.Time()
		return wire.Timestamp(seconds * 1000)
	case props.TypeString:
		return textOrBinary(raw)
	case props.TypeBytes:
		return wire.Binary(raw)
	case props.TypeArray:
		var list wire.Builder
		for item := range v.Items() {
			list.Add(valueOf(item, key))
		}
		return list.List()
	case props.TypeTable:
		var entries wire.Builder
		table, _ := v.Table()
		for name, item := range table.All() {
			entries.Add(key(validText(name)), valueOf(item, key))
		}
		return entries.Map()
	}
	return wire.Null()
}

// textOrBinary keeps what is not UTF-8 out of strings, which clients would fail on.
func textOrBinary(b []byte) wire.Value {
	if utf8.Valid(b) {
		return wire.String(b)
	}
	return wire.Binary(b)
}

// validText is for where only a string will do.
func validText(b []byte) []byte {
	if utf8.Valid(b) {
		return b
	}
	return bytes.ToValidUTF8(b, []byte(string(utf8.RuneError)))
}

// uuidPrefix marks a UUID among ids that are text, as in RabbitMQ.
const uuidPrefix = "urn:uuid:"

func appendUUID(dst, id []byte) []byte {
	for i := range id {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, id[i:i+1])
	}
	return dst
}

// idOf converts an id that is text, and gives a UUID its type back.
func idOf(text []byte) wire.Value {
	if digits, ok := bytes.CutPrefix(text, []byte(uuidPrefix)); ok {
		id, _ := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil))
		if len(id) == 16 && bytes.Equal(appendUUID(nil, id), digits) {
			return wire.UUID([16]byte(id))
		}
	}
	return textOrBinary(text)
}
