package selector

import (
	"bytes"
	"math"

	"github.com/cairnmq/cairn/core/props"
)

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindInt
	kindFloat
	kindString
	kindUntyped // a string that may be read as a number or a boolean
	kindOpaque  // present, but comparable with nothing
	kindLarge   // an unsigned integer beyond an int64, which only AMQP filters meet
)

// Value is what a name or an expression stands for. The zero Value is NULL.
type Value struct {
	text []byte
	bits uint64
	kind kind
}

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{kind: kindBool, bits: 1}
	}
	return Value{kind: kindBool}
}

// Int makes an exact number.
func Int(n int64) Value { return Value{kind: kindInt, bits: uint64(n)} }

// Uint makes an exact number, for an AMQP filter.
func Uint(n uint64) Value {
	if n > math.MaxInt64 {
		return Value{kind: kindLarge, bits: n}
	}
	return Int(int64(n))
}

// Null makes the value of a property that is there and is null. Only EXISTS, in an AMQP
// filter, tells it from the zero Value.
func Null() Value { return Value{bits: 1} }

// Opaque makes a value that is not NULL, and is comparable with nothing.
func Opaque() Value { return Value{kind: kindOpaque} }

// Float makes an approximate number.
func Float(f float64) Value { return Value{kind: kindFloat, bits: math.Float64bits(f)} }

// String makes a string that borrows b.
func String(b []byte) Value { return Value{kind: kindString, text: b} }

// Untyped makes the value of a text protocol's header. It is a string, except
// where a number or a boolean is called for and b spells one.
func Untyped(b []byte) Value { return Value{kind: kindUntyped, text: b} }

// Of converts a property; untyped applies only to strings. Void is NULL, and a
// timestamp is its seconds. A table or an array is comparable with nothing.
func Of(v props.Value, untyped bool) Value {
	if text, ok := v.Raw(); ok {
		if untyped {
			return Untyped(text)
		}
		return String(text)
	}
	if n, ok := v.Int(); ok {
		return Int(n)
	}
	if f, ok := v.Float(); ok {
		return Float(f)
	}
	if b, ok := v.Bool(); ok {
		return Bool(b)
	}
	if seconds, ok := v.Time(); ok {
		return Int(seconds)
	}
	if v.Type() == props.TypeVoid {
		return Value{}
	}
	return Value{kind: kindOpaque}
}

func (v Value) isNumber() bool { return v.isExact() || v.kind == kindFloat }

func (v Value) isExact() bool { return v.kind == kindInt || v.kind == kindLarge }

func (v Value) isText() bool { return v.kind == kindString || v.kind == kindUntyped }

func (v Value) float() float64 {
	switch v.kind {
	case kindInt:
		return float64(int64(v.bits))
	case kindLarge:
		return float64(v.bits)
	default:
		return math.Float64frombits(v.bits)
	}
}

// asNumber gives a number, NULL for NULL, or else an opaque value.
func (v Value) asNumber() Value {
	switch v.kind {
	case kindNull, kindInt, kindFloat, kindLarge:
		return v
	case kindUntyped:
		return parseNumber(v.text)
	default:
		return Value{kind: kindOpaque}
	}
}

// asBool gives a boolean, NULL for NULL, or else an opaque value.
func (v Value) asBool() Value {
	switch {
	case v.kind == kindNull || v.kind == kindBool:
		return v
	case v.kind == kindUntyped && spells(v.text, "true"):
		return Bool(true)
	case v.kind == kindUntyped && spells(v.text, "false"):
		return Bool(false)
	default:
		return Value{kind: kindOpaque}
	}
}

// spells ignores case. The equal lengths keep the folding to ASCII.
func spells(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}
