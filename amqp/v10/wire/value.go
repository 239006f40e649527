package wire

import (
	"iter"
	"math"
)

// Value is one whole encoded value. The empty Value is null. Its readers say whether
// it has their type. They never panic: in a list, map or array that fails Validate
// they see what comes before the fault.
type Value []byte

// Cut takes the first value off b. It checks only that b holds all of it.
func Cut(b []byte) (v Value, rest []byte, ok bool) {
	if len(b) > 4 && b[0] == codeDescribed && b[1] == codeSmallUlong && formats[b[3]].sized && formats[b[3]].width == 1 { // as most sections are
		if end := 5 + int(b[4]); end <= len(b) {
			return Value(b[:end:end]), b[end:], true
		}
	}
	end := 0
	for missing := 1; missing > 0; {
		if end == len(b) {
			return nil, nil, false
		}
		f := formats[b[end]]
		end++
		if f.typ == TypeDescribed {
			missing++ // it is two values
			continue
		}
		n := f.span(b[end:])
		if n < 0 || f.typ == TypeInvalid {
			return nil, nil, false
		}
		end += n
		missing--
	}
	return Value(b[:end:end]), b[end:], true
}

// Type gives the value's type.
func (v Value) Type() Type {
	if len(v) == 0 {
		return TypeNull
	}
	return formats[v[0]].typ
}

// IsNull says whether the value is null, or absent.
func (v Value) IsNull() bool { return len(v) == 0 || v[0] == codeNull }

// Payload gives the bytes after the code and the size: those of a number, a decimal,
// a UUID, a binary or a text.
func (v Value) Payload() []byte {
	if len(v) == 0 {
		return nil
	}
	if f := formats[v[0]]; f.sized {
		return v[min(len(v), 1+int(f.width)):]
	}
	return v[1:]
}

// DeclaredSize gives the size that a binary, a text, a list, a map or an array says its
// Payload has. It needs only the bytes before that.
func (v Value) DeclaredSize() (int64, bool) {
	if len(v) == 0 || !formats[v[0]].sized {
		return 0, false
	}
	return int64(number(v[1 : len(v)-len(v.Payload())])), true
}

// Bool reads a boolean.
func (v Value) Bool() (value, ok bool) {
	if v.Type() != TypeBool {
		return false, false
	}
	return v[0] == codeTrue || number(v[1:]) != 0, true
}

// IsTrue says whether the value is the boolean true.
func (v Value) IsTrue() bool {
	value, _ := v.Bool()
	return value
}

// Uint reads an unsigned integer of any width.
func (v Value) Uint() (uint64, bool) {
	if t := v.Type(); t < TypeUbyte || t > TypeUlong {
		return 0, false
	}
	return number(v[1:]), true
}

// Int reads any integer that an int64 can hold.
func (v Value) Int() (int64, bool) {
	if t := v.Type(); t >= TypeByte && t <= TypeLong {
		unused := 64 - 8*formats[v[0]].width
		return int64(number(v[1:])<<unused) >> unused, true
	}
	if n, ok := v.Uint(); ok && n <= math.MaxInt64 {
		return int64(n), true
	}
	return 0, false
}

// Float reads a float or a double.
func (v Value) Float() (float64, bool) {
	switch v.Type() {
	case TypeFloat:
		return float64(math.Float32frombits(uint32(number(v[1:])))), true
	case TypeDouble:
		return math.Float64frombits(number(v[1:])), true
	}
	return 0, false
}

// Char reads a character.
func (v Value) Char() (rune, bool) {
	if v.Type() != TypeChar {
		return 0, false
	}
	return rune(number(v[1:])), true
}

// Timestamp reads a time, as epoch milliseconds.
func (v Value) Timestamp() (int64, bool) {
	if v.Type() != TypeTimestamp {
		return 0, false
	}
	return int64(number(v[1:])), true
}

// Bytes reads a binary, a string or a symbol, without copying it.
func (v Value) Bytes() ([]byte, bool) {
	if t := v.Type(); t < TypeBinary || t > TypeSymbol {
		return nil, false
	}
	return v.Payload(), true
}

// Text copies a binary, a string or a symbol. Any other value gives "".
func (v Value) Text() string {
	b, _ := v.Bytes()
	return string(b)
}

// Described takes a described value apart.
func (v Value) Described() (descriptor, value Value, ok bool) {
	if v.Type() != TypeDescribed {
		return nil, nil, false
	}
	return Cut(v[1:])
}

// contents gives the count of a list, a map or an array, and the bytes after it.
func (v Value) contents() (count uint64, rest []byte, ok bool) {
	width, payload := int(formats[v[0]].width), v.Payload()
	if len(payload) < width {
		return 0, nil, false
	}
	return number(payload[:width]), payload[width:], true
}

// Items yields the elements of a list or an array. Those of an array are copies,
// without the descriptor that they may share.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		switch v.Type() {
		case TypeList:
			count, rest, _ := v.contents()
			for ; count > 0; count-- {
				item, after, ok := Cut(rest)
				if rest = after; !ok || !yield(item) {
					return
				}
			}
		case TypeArray:
			a, err := v.array()
			for ; err == nil && a.count > 0; a.count-- {
				if element, ok := a.next(); !ok || !yield(append(Value{a.code}, element...)) {
					return
				}
			}
		}
	}
}

// Entries yields the keys and values of a map.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.Type() != TypeMap {
			return
		}
		count, rest, _ := v.contents()
		for ; count > 1; count -= 2 {
			key, after, _ := Cut(rest)
			value, after, ok := Cut(after)
			if rest = after; !ok || !yield(key, value) {
				return
			}
		}
	}
}

// Get gives what a map has under a string or a symbol, or nil.
func (v Value) Get(name string) Value {
	for key, value := range v.Entries() {
		if text, ok := key.Bytes(); ok && string(text) == name {
			return value
		}
	}
	return nil
}
