package openwire

import (
	"math"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
)

// fromWire gives a Java value in the terms that all protocols share. A char is a string.
func fromWire(v wire.Value) props.Value {
	switch v.Tag {
	case wire.TagBool:
		return props.Bool(v.Bits != 0)
	case wire.TagByte:
		return props.Int8(int8(v.Bits))
	case wire.TagChar:
		return props.String(string(rune(v.Bits)))
	case wire.TagShort:
		return props.Int16(int16(v.Bits))
	case wire.TagInt:
		return props.Int32(int32(v.Bits))
	case wire.TagLong:
		return props.Int64(int64(v.Bits))
	case wire.TagFloat:
		return props.Float32(math.Float32frombits(uint32(v.Bits)))
	case wire.TagDouble:
		return props.Float64(math.Float64frombits(v.Bits))
	case wire.TagString, wire.TagLongString:
		return props.Text(wire.Text(v.Data).UTF8())
	case wire.TagBytes:
		return props.Bytes(v.Data)
	case wire.TagMap:
		var table props.Table
		for name, item := range wire.Map(v.Data).All() {
			table = table.AppendEntry(name.UTF8(), fromWire(item))
		}
		return props.Nested(table)
	case wire.TagList:
		var list props.List
		for item := range wire.Stream(v.Data).All() {
			list = list.Append(fromWire(item))
		}
		return list.Value()
	default:
		return props.Void()
	}
}

// propertyOf gives a value the narrowest Java type that holds all of its type's values. A
// table or an array is JSON, since JMS has no such property.
//
// A string stays plain UTF-8. That is how the client reads those of properties and maps,
// although it writes them modified.
func propertyOf(v props.Value) wire.Value {
	n, _ := v.Int()
	f, _ := v.Float()
	switch v.Type() {
	case props.TypeVoid:
		return wire.Value{}
	case props.TypeBool:
		return wire.Bool(v.IsTrue())
	case props.TypeInt8:
		return wire.Value{Tag: wire.TagByte, Bits: uint64(n)}
	case props.TypeUint8, props.TypeInt16:
		return wire.Value{Tag: wire.TagShort, Bits: uint64(n)}
	case props.TypeUint16, props.TypeInt32:
		return wire.Int32(int32(n))
	case props.TypeUint32, props.TypeInt64, props.TypeInt64Alt:
		return wire.Int64(n)
	case props.TypeTimestamp:
		seconds, _ := v.Time()
		return wire.Int64(seconds)
	case props.TypeFloat32:
		return wire.Value{Tag: wire.TagFloat, Bits: uint64(math.Float32bits(float32(f)))}
	case props.TypeFloat64, props.TypeDecimal:
		return wire.Value{Tag: wire.TagDouble, Bits: math.Float64bits(f)}
	case props.TypeTable, props.TypeArray:
		return wire.String(v.AppendText(nil))
	default:
		raw, _ := v.Raw()
		if v.Type() == props.TypeBytes || !utf8.Valid(raw) {
			return wire.Value{Tag: wire.TagBytes, Data: raw}
		}
		return wire.String(raw)
	}
}

// nestedOf is propertyOf for a map body, which may hold maps and lists.
func nestedOf(v props.Value) wire.Value {
	switch v.Type() {
	case props.TypeTable:
		var m wire.Map
		table, _ := v.Table()
		for name, item := range table.All() {
			m = m.Append(wire.FromUTF8(name), nestedOf(item))
		}
		return wire.Value{Tag: wire.TagMap, Data: m}
	case props.TypeArray:
		var list wire.Stream
		for item := range v.Items() {
			list = list.Append(nestedOf(item))
		}
		return wire.Value{Tag: wire.TagList, Data: list}
	default:
		return propertyOf(v)
	}
}

// streamItemOf is propertyOf for a stream body, whose strings the client reads as modified.
func streamItemOf(v props.Value) wire.Value {
	item := propertyOf(v)
	if item.Tag == wire.TagString || item.Tag == wire.TagLongString {
		return wire.String(wire.FromUTF8(item.Data))
	}
	return item
}
