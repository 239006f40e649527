package jms

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

// propertyType is a word of the x-types header.
type propertyType struct {
	name  string
	parse func(text []byte) (props.Value, bool)
}

var (
	typeString    = &propertyType{"string", func(b []byte) (props.Value, bool) { return props.Text(b), true }}
	typeBoolean   = &propertyType{"boolean", parseBoolean}
	typeByte      = integerType("byte", 8, func(n int64) props.Value { return props.Int8(int8(n)) })
	typeShort     = integerType("short", 16, func(n int64) props.Value { return props.Int16(int16(n)) })
	typeInt       = integerType("int", 32, func(n int64) props.Value { return props.Int32(int32(n)) })
	typeLong      = integerType("long", 64, props.Int64)
	typeFloat     = floatType("float", 32, func(f float64) props.Value { return props.Float32(float32(f)) })
	typeDouble    = floatType("double", 64, props.Float64)
	typeTimestamp = integerType("timestamp", 64, props.Timestamp)
	typeBytes     = &propertyType{"bytes", func(b []byte) (props.Value, bool) { return props.Bytes(b), true }}
	typeJSON      = &propertyType{"json", func(b []byte) (props.Value, bool) { return parseJSON(b, props.Int64) }}
	typeNull      = &propertyType{"null", func(b []byte) (props.Value, bool) { return props.Void(), len(b) == 0 }}

	propertyTypes = []*propertyType{
		typeString, typeBoolean, typeByte, typeShort, typeInt, typeLong, typeFloat, typeDouble,
		typeTimestamp, typeBytes, typeJSON, typeNull,
	}
)

// typesByTag names every AMQP field type. One that JMS lacks gets the narrowest
// JMS type that holds all its values.
var typesByTag = [256]*propertyType{
	props.TypeString: typeString, props.TypeBool: typeBoolean, props.TypeInt8: typeByte,
	props.TypeUint8: typeShort, props.TypeInt16: typeShort, props.TypeUint16: typeInt, props.TypeInt32: typeInt,
	props.TypeUint32: typeLong, props.TypeInt64: typeLong, props.TypeInt64Alt: typeLong,
	props.TypeFloat32: typeFloat, props.TypeFloat64: typeDouble, props.TypeDecimal: typeDouble,
	props.TypeTimestamp: typeTimestamp, props.TypeBytes: typeBytes,
	props.TypeArray: typeJSON, props.TypeTable: typeJSON, props.TypeVoid: typeNull,
}

func integerType(name string, bits int, value func(int64) props.Value) *propertyType {
	return &propertyType{name, func(text []byte) (props.Value, bool) {
		n, ok := parseInt(text, bits)
		return value(n), ok
	}}
}

func floatType(name string, bits int, value func(float64) props.Value) *propertyType {
	return &propertyType{name, func(text []byte) (props.Value, bool) {
		f, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), bits)
		return value(f), err == nil
	}}
}

func parseBoolean(text []byte) (props.Value, bool) {
	b, err := ParseBool("", text)
	return props.Bool(b), err == nil
}

// declaredTypes is a parsed x-types header.
type declaredTypes struct {
	text   string
	byName map[string]*propertyType
	strict string // the properties declared as strings, as core keeps them
}

// blanks may stand round a name in x-types, so those at a name's own ends are escaped.
const blanks = " \t"

var typedNameUnescaper = strings.NewReplacer(append([]string{"%20", " ", "%09", "\t"}, nameEscapes...)...)

func parseTypes(text string) (declaredTypes, error) {
	types := declaredTypes{text: text, byName: map[string]*propertyType{}}
	var strict []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.Trim(item, blanks); item == "" {
			continue
		}
		equals := strings.LastIndexByte(item, '=')
		typ := typeNamed(strings.TrimSpace(item[equals+1:]))
		if equals < 1 || typ == nil {
			return declaredTypes{}, errBadTypeItem(item)
		}
		name := typedNameUnescaper.Replace(strings.Trim(item[:equals], blanks))
		if types.byName[name] != nil {
			continue
		}
		types.byName[name] = typ
		if typ == typeString {
			strict = append(strict, name)
		}
	}
	types.strict = message.JoinStrict(strict)
	return types, nil
}

func typeNamed(name string) *propertyType {
	for _, typ := range propertyTypes {
		if strings.EqualFold(typ.name, name) {
			return typ
		}
	}
	return nil
}

func errBadTypeItem(item string) error {
	names := make([]string, len(propertyTypes))
	for i, typ := range propertyTypes {
		names[i] = typ.name
	}
	return fault.New(fault.InvalidMessage, "invalid header %q: %.80q is not NAME=TYPE, where TYPE is one of %s",
		headerTypes, item, strings.Join(names, ", "))
}

// appendTypeItem adds one property to the value of an x-types header.
func appendTypeItem(list, name []byte, typ *propertyType) []byte {
	if len(list) > 0 {
		list = append(list, ',')
	}
	for i, c := range name {
		if c == ',' || c == '%' || (i == 0 || i == len(name)-1) && strings.IndexByte(blanks, c) >= 0 {
			list = fmt.Appendf(list, "%%%02X", c)
		} else {
			list = append(list, c)
		}
	}
	return append(append(list, '='), typ.name...)
}

// parseJSON reads the text that a table or an array is shown as.
func parseJSON(text []byte, integer func(int64) props.Value) (props.Value, bool) {
	if !json.Valid(text) {
		return props.Value{}, false
	}
	decoder := jsonReader{json.NewDecoder(bytes.NewReader(text)), integer}
	decoder.UseNumber()
	return readJSON(decoder, props.MaxDepth)
}

type jsonReader struct {
	*json.Decoder
	integer func(int64) props.Value
}

func readJSON(decoder jsonReader, levels int) (props.Value, bool) {
	token, err := decoder.Token()
	if err != nil || levels == 0 {
		return props.Value{}, false
	}
	switch token := token.(type) {
	case string:
		return props.String(token), true
	case bool:
		return props.Bool(token), true
	case json.Number:
		if n, err := token.Int64(); err == nil {
			return decoder.integer(n), true
		}
		f, err := token.Float64()
		return props.Float64(f), err == nil
	case json.Delim:
		if token == '[' {
			return readJSONArray(decoder, levels)
		}
		return readJSONObject(decoder, levels)
	}
	return props.Void(), true
}

func readJSONArray(decoder jsonReader, levels int) (props.Value, bool) {
	var items props.List
	for decoder.More() {
		item, ok := readJSON(decoder, levels-1)
		if !ok {
			return item, false
		}
		items = items.Append(item)
	}
	_, err := decoder.Token()
	return items.Value(), err == nil
}

func readJSONObject(decoder jsonReader, levels int) (props.Value, bool) {
	var table props.Table
	for decoder.More() {
		key, _ := readJSON(decoder, 1)
		name, named := key.Raw()
		value, ok := readJSON(decoder, levels-1)
		if !named || !ok || len(name) > props.MaxShortString {
			return value, false
		}
		table = table.AppendEntry(name, value)
	}
	_, err := decoder.Token()
	return props.Nested(table), err == nil
}
