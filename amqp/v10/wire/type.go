// Package wire is AMQP 1.0's encoding: its types, frames, performatives and message
// sections, for a server and for a client. It is not offered as Go API.
//
// Values stay encoded, and are read in place. What is parsed borrows from its input,
// apart from Go strings. So a size or a count that a peer declares allocates nothing,
// and transfers, dispositions and flows allocate nothing at all.
package wire

import (
	"errors"
	"fmt"
)

// ErrMalformed is wrapped by every error about bytes that break the encoding.
var ErrMalformed = errors.New("malformed AMQP 1.0")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// Type is one of the specification's types. Most have several encodings.
type Type uint8

// The types.
const (
	TypeInvalid Type = iota
	TypeDescribed
	TypeNull
	TypeBool
	TypeUbyte
	TypeUshort
	TypeUint
	TypeUlong
	TypeByte
	TypeShort
	TypeInt
	TypeLong
	TypeFloat
	TypeDouble
	TypeDecimal32
	TypeDecimal64
	TypeDecimal128
	TypeChar
	TypeTimestamp
	TypeUUID
	TypeBinary
	TypeString
	TypeSymbol
	TypeList
	TypeMap
	TypeArray
)

var typeNames = [...]string{
	"unknown type", "described type", "null", "boolean", "ubyte", "ushort", "uint", "ulong", "byte", "short", "int", "long",
	"float", "double", "decimal32", "decimal64", "decimal128", "char", "timestamp", "uuid",
	"binary", "string", "symbol", "list", "map", "array",
}

func (t Type) String() string { return typeNames[t] }

// The format codes, one of which begins each value.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeArray8     = 0xe0
	// wide turns the code of an encoding with sizes of one byte into that with four.
	wide = 0x10
)

// format says how a value goes on after its code.
type format struct {
	typ   Type
	width uint8 // the bytes of a number
	sized bool  // the number is the size of what follows it
}

var formats = [256]format{
	codeDescribed: {typ: TypeDescribed}, codeNull: {typ: TypeNull},
	codeTrue: {typ: TypeBool}, codeFalse: {typ: TypeBool}, codeBool: {typ: TypeBool, width: 1},
	codeUbyte: {typ: TypeUbyte, width: 1}, codeUshort: {typ: TypeUshort, width: 2},
	codeUint0: {typ: TypeUint}, codeSmallUint: {typ: TypeUint, width: 1}, codeUint: {typ: TypeUint, width: 4},
	codeUlong0: {typ: TypeUlong}, codeSmallUlong: {typ: TypeUlong, width: 1}, codeUlong: {typ: TypeUlong, width: 8},
	codeByte: {typ: TypeByte, width: 1}, codeShort: {typ: TypeShort, width: 2},
	codeSmallInt: {typ: TypeInt, width: 1}, codeInt: {typ: TypeInt, width: 4},
	codeSmallLong: {typ: TypeLong, width: 1}, codeLong: {typ: TypeLong, width: 8},
	codeFloat: {typ: TypeFloat, width: 4}, codeDouble: {typ: TypeDouble, width: 8},
	codeDecimal32: {typ: TypeDecimal32, width: 4}, codeDecimal64: {typ: TypeDecimal64, width: 8}, codeDecimal128: {typ: TypeDecimal128, width: 16},
	codeChar: {typ: TypeChar, width: 4}, codeTimestamp: {typ: TypeTimestamp, width: 8}, codeUUID: {typ: TypeUUID, width: 16},
	codeBinary8: {TypeBinary, 1, true}, codeBinary8 | wide: {TypeBinary, 4, true},
	codeString8: {TypeString, 1, true}, codeString8 | wide: {TypeString, 4, true},
	codeSymbol8: {TypeSymbol, 1, true}, codeSymbol8 | wide: {TypeSymbol, 4, true},
	codeList0: {typ: TypeList}, codeList8: {TypeList, 1, true}, codeList8 | wide: {TypeList, 4, true},
	codeMap8: {TypeMap, 1, true}, codeMap8 | wide: {TypeMap, 4, true},
	codeArray8: {TypeArray, 1, true}, codeArray8 | wide: {TypeArray, 4, true},
}

// span gives the size of the encoding that b begins with, its code left out, or -1 if
// b is too short.
func (f format) span(b []byte) int {
	width := int(f.width)
	if len(b) < width {
		return -1
	}
	if !f.sized {
		return width
	}
	if size := number(b[:width]); size <= uint64(len(b)-width) {
		return width + int(size)
	}
	return -1
}

// number reads up to eight big-endian bytes.
func number(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}
