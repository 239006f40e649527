package wire

import (
	"encoding/binary"
	"math"
)

// Each function here picks the shortest encoding. Those that make a Value allocate it,
// and those that append do not.

// Null makes the null value.
func Null() Value { return Value{codeNull} }

// Bool makes a boolean.
func Bool(b bool) Value { return Value{boolCode(b)} }

func boolCode(b bool) byte {
	if b {
		return codeTrue
	}
	return codeFalse
}

// Ubyte makes an unsigned integer of 8 bits.
func Ubyte(n uint8) Value { return Value{codeUbyte, n} }

// Ushort makes an unsigned integer of 16 bits.
func Ushort(n uint16) Value { return binary.BigEndian.AppendUint16(Value{codeUshort}, n) }

// Uint makes an unsigned integer of 32 bits.
func Uint(n uint32) Value { return appendUint(nil, n) }

func appendUint(dst []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(dst, codeUint0)
	case n <= math.MaxUint8:
		return append(dst, codeSmallUint, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, codeUint), n)
}

// Ulong makes an unsigned integer of 64 bits.
func Ulong(n uint64) Value { return appendUlong(nil, n) }

func appendUlong(dst []byte, n uint64) []byte {
	switch {
	case n == 0:
		return append(dst, codeUlong0)
	case n <= math.MaxUint8:
		return append(dst, codeSmallUlong, byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeUlong), n)
}

// Byte makes a signed integer of 8 bits.
func Byte(n int8) Value { return Value{codeByte, byte(n)} }

// Short makes a signed integer of 16 bits.
func Short(n int16) Value { return binary.BigEndian.AppendUint16(Value{codeShort}, uint16(n)) }

// Int makes a signed integer of 32 bits.
func Int(n int32) Value {
	if n == int32(int8(n)) {
		return Value{codeSmallInt, byte(n)}
	}
	return binary.BigEndian.AppendUint32(Value{codeInt}, uint32(n))
}

// Long makes a signed integer of 64 bits.
func Long(n int64) Value {
	if n == int64(int8(n)) {
		return Value{codeSmallLong, byte(n)}
	}
	return binary.BigEndian.AppendUint64(Value{codeLong}, uint64(n))
}

// Float makes a single-precision number.
func Float(f float32) Value {
	return binary.BigEndian.AppendUint32(Value{codeFloat}, math.Float32bits(f))
}

// Double makes a double-precision number.
func Double(f float64) Value {
	return binary.BigEndian.AppendUint64(Value{codeDouble}, math.Float64bits(f))
}

// Decimal32 makes a decimal from its IEEE 754 bytes.
func Decimal32(b [4]byte) Value { return append(Value{codeDecimal32}, b[:]...) }

// Decimal64 makes a decimal from its IEEE 754 bytes.
func Decimal64(b [8]byte) Value { return append(Value{codeDecimal64}, b[:]...) }

// Decimal128 makes a decimal from its IEEE 754 bytes.
func Decimal128(b [16]byte) Value { return append(Value{codeDecimal128}, b[:]...) }

// Char makes a character.
func Char(r rune) Value { return binary.BigEndian.AppendUint32(Value{codeChar}, uint32(r)) }

// Timestamp makes a time from epoch milliseconds.
func Timestamp(ms int64) Value { return appendTimestamp(nil, ms) }

func appendTimestamp(dst []byte, ms int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, codeTimestamp), uint64(ms))
}

// UUID makes a UUID.
func UUID(b [16]byte) Value { return append(Value{codeUUID}, b[:]...) }

// Binary makes a binary of a copy of b.
func Binary(b []byte) Value { return appendSized(nil, codeBinary8, b) }

// String makes a string, of UTF-8.
func String[T string | []byte](text T) Value { return appendSized(nil, codeString8, text) }

// Symbol makes a symbol, of ASCII.
func Symbol[T string | []byte](text T) Value { return appendSized(nil, codeSymbol8, text) }

func appendSized[T string | []byte](dst []byte, code byte, b T) []byte {
	return append(appendSize(dst, code, len(b)), b...)
}

func appendSize(dst []byte, code byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(dst, code, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, code|wide), uint32(size))
}

// AppendTo appends the value's encoding, which for an empty Value is null's.
func (v Value) AppendTo(dst []byte) []byte {
	if len(v) == 0 {
		return append(dst, codeNull)
	}
	return append(dst, v...)
}

// Described makes a described value.
func Described(d Descriptor, v Value) Value { return v.AppendTo(d.appendTo(nil)) }

// List makes a list.
func List(items ...Value) Value {
	var b Builder
	b.Add(items...)
	return b.List()
}

// Map makes a map from a key, its value, the next key, and so on.
func Map(keysAndValues ...Value) Value {
	var b Builder
	b.Add(keysAndValues...)
	return b.Map()
}

// Builder gathers the elements of one list or map.
type Builder struct {
	buf   []byte
	count int
}

// Add adds elements.
func (b *Builder) Add(items ...Value) {
	if b.buf == nil {
		b.buf = beginCompound(make([]byte, 0, 64))
	}
	for _, item := range items {
		b.buf, b.count = item.AppendTo(b.buf), b.count+1
	}
}

// Empty says whether there are no elements.
func (b *Builder) Empty() bool { return b.count == 0 }

// List gives the elements as a list, and empties b.
func (b *Builder) List() Value { return b.finish(codeList8) }

// Map gives them as the keys and values of a map, and empties b.
func (b *Builder) Map() Value { return b.finish(codeMap8) }

func (b *Builder) finish(code byte) Value {
	b.Add()
	v := endCompound(b.buf, 0, code, b.count)
	*b = Builder{}
	return v
}

// wideHeader is the code, the size and the count of a large list, map or array.
const wideHeader = 9

// beginCompound leaves room for what endCompound writes.
func beginCompound(dst []byte) []byte { return append(dst, make([]byte, wideHeader)...) }

// endCompound completes the list, map or array that begins at start and ends dst.
func endCompound(dst []byte, start int, code byte, count int) []byte {
	items := dst[start+wideHeader:]
	switch {
	case count == 0 && code == codeList8:
		return append(dst[:start], codeList0)
	case len(items) < math.MaxUint8:
		return append(append(dst[:start], code, byte(len(items)+1), byte(count)), items...)
	}
	dst[start] = code | wide
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(items)+4))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(count))
	return dst
}

// Symbols makes an array of symbols.
func Symbols(names ...string) Value { return textArray(codeSymbol8, names) }

// Strings makes an array of strings.
func Strings(texts ...string) Value { return textArray(codeString8, texts) }

func textArray(code byte, texts []string) Value {
	for _, text := range texts {
		if len(text) > math.MaxUint8 {
			code |= wide
		}
	}
	b := append(beginCompound(nil), code)
	for _, text := range texts {
		if code == code|wide {
			b = binary.BigEndian.AppendUint32(b, uint32(len(text)))
		} else {
			b = append(b, byte(len(text)))
		}
		b = append(b, text...)
	}
	return endCompound(b, 0, codeArray8, len(texts))
}

// Maps makes an array of maps.
func Maps(maps ...Value) Value {
	b := append(beginCompound(nil), codeMap8|wide)
	for _, m := range maps {
		count, entries, _ := m.contents()
		b = binary.BigEndian.AppendUint32(b, uint32(len(entries)+4))
		b = append(binary.BigEndian.AppendUint32(b, uint32(count)), entries...)
	}
	return endCompound(b, 0, codeArray8, len(maps))
}
