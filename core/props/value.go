package props

import (
	"bytes"
	"iter"
	"math"
	"strconv"
	"strings"
)

// Value is one typed value. The zero Value is void.
type Value struct {
	data []byte // the payload of a sized type
	bits uint64 // any other payload, as the unsigned number that is encoded
	typ  Type
}

// String makes a long string.
func String(s string) Value { return Text([]byte(s)) }

// Text makes a long string that borrows b.
func Text(b []byte) Value { return Value{typ: TypeString, data: b} }

// Bytes makes a byte array that borrows b.
func Bytes(b []byte) Value { return Value{typ: TypeBytes, data: b} }

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{typ: TypeBool, bits: 1}
	}
	return Value{typ: TypeBool}
}

// Int8 makes a signed 8-bit integer.
func Int8(n int8) Value { return Value{typ: TypeInt8, bits: uint64(uint8(n))} }

// Int16 makes a signed 16-bit integer.
func Int16(n int16) Value { return Value{typ: TypeInt16, bits: uint64(uint16(n))} }

// Int32 makes a signed 32-bit integer.
func Int32(n int32) Value { return Value{typ: TypeInt32, bits: uint64(uint32(n))} }

// Int64 makes a signed 64-bit integer.
func Int64(n int64) Value { return Value{typ: TypeInt64, bits: uint64(n)} }

// Uint8 makes an unsigned 8-bit integer.
func Uint8(n uint8) Value { return Value{typ: TypeUint8, bits: uint64(n)} }

// Uint16 makes an unsigned 16-bit integer.
func Uint16(n uint16) Value { return Value{typ: TypeUint16, bits: uint64(n)} }

// Uint32 makes an unsigned 32-bit integer.
func Uint32(n uint32) Value { return Value{typ: TypeUint32, bits: uint64(n)} }

// Float32 makes a single-precision number.
func Float32(f float32) Value { return Value{typ: TypeFloat32, bits: uint64(math.Float32bits(f))} }

// Float64 makes a double-precision number.
func Float64(f float64) Value { return Value{typ: TypeFloat64, bits: math.Float64bits(f)} }

// Timestamp makes a time from seconds since the Unix epoch.
func Timestamp(seconds int64) Value { return Value{typ: TypeTimestamp, bits: uint64(seconds)} }

// Nested makes a value that borrows t.
func Nested(t Table) Value { return Value{typ: TypeTable, data: t} }

// Array makes an array of copies of items.
func Array(items ...Value) Value {
	var list List
	for _, item := range items {
		list = list.Append(item)
	}
	return list.Value()
}

// List is the encoded elements of an array.
type List []byte

// Append adds an element, and like append may write to l's spare capacity.
func (l List) Append(item Value) List { return item.appendEncoded(l) }

// Value makes an array that borrows l.
func (l List) Value() Value { return Value{typ: TypeArray, data: l} }

// Void makes the value that stands for no value.
func Void() Value { return Value{typ: TypeVoid} }

// Type gives the tag that v is encoded with.
func (v Value) Type() Type {
	if v.typ == 0 {
		return TypeVoid
	}
	return v.typ
}

// Int reads an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.typ {
	case TypeInt8:
		return int64(int8(v.bits)), true
	case TypeInt16:
		return int64(int16(v.bits)), true
	case TypeInt32:
		return int64(int32(v.bits)), true
	case TypeUint8, TypeUint16, TypeUint32, TypeInt64, TypeInt64Alt:
		return int64(v.bits), true
	default:
		return 0, false
	}
}

// Float reads a floating-point number or a decimal.
func (v Value) Float() (float64, bool) {
	switch v.typ {
	case TypeFloat32:
		return float64(math.Float32frombits(uint32(v.bits))), true
	case TypeFloat64:
		return math.Float64frombits(v.bits), true
	case TypeDecimal:
		unscaled, scale := v.decimal()
		return float64(unscaled) / math.Pow10(scale), true
	default:
		return 0, false
	}
}

// decimal reads the digits as signed, which is how client libraries write them.
func (v Value) decimal() (unscaled int64, scale int) {
	return int64(int32(v.bits)), int(v.bits >> 32)
}

// Bool reads a boolean.
func (v Value) Bool() (value, ok bool) {
	ok = v.typ == TypeBool
	return ok && v.bits != 0, ok
}

// WholeNumber reads an integer that may have come as a float or as text.
func (v Value) WholeNumber() (int64, bool) {
	if n, ok := v.Int(); ok {
		return n, true
	}
	if f, ok := v.Float(); ok {
		return int64(f), f > -1e18 && f < 1e18
	}
	text, _ := v.Str()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil
}

// IsTrue reads a flag that may have come as text.
func (v Value) IsTrue() bool {
	if b, ok := v.Bool(); ok {
		return b
	}
	text, _ := v.Str()
	return strings.EqualFold(text, "true")
}

// Time reads a timestamp as seconds since the Unix epoch.
func (v Value) Time() (int64, bool) {
	if v.typ != TypeTimestamp {
		return 0, false
	}
	return int64(v.bits), true
}

// Raw reads a long string or a byte array without copying it.
func (v Value) Raw() ([]byte, bool) {
	if v.typ != TypeString && v.typ != TypeBytes {
		return nil, false
	}
	return v.data, true
}

// Str copies a long string or a byte array.
func (v Value) Str() (string, bool) {
	b, ok := v.Raw()
	return string(b), ok
}

// Table reads a nested table without copying it.
func (v Value) Table() (Table, bool) {
	if v.typ != TypeTable {
		return nil, false
	}
	return v.data, true
}

// Items yields an array's elements, up to the first malformed one. For any
// other type it yields nothing.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.typ != TypeArray {
			return
		}
		for rest := v.data; len(rest) > 0; {
			item, size := readValue(rest)
			if size == 0 || !yield(item) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Equal reports whether v and w have the same type and value. The width of
// integers and the order of a table's entries do not count.
func (v Value) Equal(w Value) bool {
	v, w = v.canonical(MaxDepth), w.canonical(MaxDepth)
	return v.Type() == w.Type() && v.bits == w.bits && bytes.Equal(v.data, w.data)
}

// readValue decodes the value that b starts with. Its size is 0 if the tag is
// unknown or b is too short.
func readValue(b []byte) (v Value, size int) {
	if len(b) == 0 {
		return Value{}, 0
	}
	l := &layouts[b[0]]
	size = 1 + l.width
	if l.name == "" || len(b) < size {
		return Value{}, 0
	}
	var bits uint64
	for _, c := range b[1:size] {
		bits = bits<<8 | uint64(c)
	}
	if !l.sized {
		return Value{typ: Type(b[0]), bits: bits}, size
	}
	if bits > uint64(len(b)-size) {
		return Value{}, 0
	}
	end := size + int(bits)
	return Value{typ: Type(b[0]), data: b[size:end:end]}, end
}

func (v Value) appendEncoded(dst []byte) []byte {
	t := v.Type()
	l := &layouts[t]
	bits := v.bits
	if l.sized {
		bits = uint64(len(v.data))
	}
	dst = append(dst, byte(t))
	for i := l.width - 1; i >= 0; i-- {
		dst = append(dst, byte(bits>>(8*i)))
	}
	return append(dst, v.data...)
}
