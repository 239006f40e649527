package wire

import (
	"encoding/binary"
	"math"
)

// Optional is a field whose absence means something else than its zero.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some makes an Optional that is set.
func Some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// Or gives the value, or absent if there is none.
func (o Optional[T]) Or(absent T) T {
	if o.Set {
		return o.Value
	}
	return absent
}

// fields reads or writes the list of a composite type. Each type names its fields once,
// in order, and so reading and writing cannot disagree. A field that is not Optional or
// required is written as null when it is zero, which is its default.
type fields struct {
	buf     []byte // what is left to read, or all that is written
	writing bool
	of      Descriptor
	index   int // how many fields have been read or written

	left uint64 // fields to read
	err  error

	start     int // of the list in buf
	end, kept int // the bytes of buf, and the fields, up to the last that is not null
}

func (f *fields) beginRead(v Value, want Descriptor) {
	d, list := v.Descriptor()
	f.of = want
	if d != want || list.Type() != TypeList {
		f.err = malformed("expected %s, and got %s with a %s", want, d, list.Type())
		return
	}
	var ok bool
	if f.left, f.buf, ok = list.contents(); !ok {
		f.err = errCutShort
	}
}

func (f *fields) beginWrite(dst []byte, d Descriptor) {
	dst = d.appendTo(dst)
	f.writing, f.start, f.buf = true, len(dst), beginCompound(dst)
	f.end = len(f.buf)
}

// written leaves out the nulls at the end.
func (f *fields) written() []byte { return endCompound(f.buf[:f.end], f.start, codeList8, f.kept) }

// next reads a field. It gives nil for null.
func (f *fields) next() Value {
	if f.index++; f.left == 0 {
		return nil
	}
	v, rest, ok := Cut(f.buf)
	if f.left, f.buf = f.left-1, rest; !ok {
		f.fail(malformed("field %d of %s is cut short, or of no known type", f.index, f.of))
	}
	if v.IsNull() {
		return nil
	}
	return v
}

func (f *fields) fail(err error) {
	if f.err == nil && err != nil {
		f.err, f.left = err, 0
	}
}

// expect fails unless the field v is null or ok.
func (f *fields) expect(v Value, ok bool, want Type) {
	if !ok && v != nil {
		f.fail(malformed("field %d of %s is a %s, and must be a %s", f.index, f.of, v.Type(), want))
	}
}

func (f *fields) require(present bool) {
	if !present && f.err == nil {
		f.fail(malformed("field %d of %s is missing", f.index, f.of))
	}
}

// put takes buf back with one more field.
func (f *fields) put(buf []byte) {
	f.index++
	f.buf, f.end, f.kept = buf, len(buf), f.index
}

func (f *fields) putNull() {
	f.index++
	f.buf = append(f.buf, codeNull)
}

// unsigned does a number of type t. It gives n and set as they are read.
func (f *fields) unsigned(t Type, n uint64, set bool) (uint64, bool) {
	switch {
	case !f.writing:
		v := f.next()
		n, set = v.Uint()
		f.expect(v, set && n <= math.MaxUint64>>(64-8<<(t-TypeUbyte)), t)
	case !set:
		f.putNull()
	case t == TypeUint:
		f.put(appendUint(f.buf, uint32(n)))
	case t == TypeUbyte:
		f.put(append(f.buf, codeUbyte, byte(n)))
	case t == TypeUshort:
		f.put(binary.BigEndian.AppendUint16(append(f.buf, codeUshort), uint16(n)))
	default:
		f.put(appendUlong(f.buf, n))
	}
	return n, set
}

type unsigned interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64
}

func plain[T unsigned](f *fields, t Type, p *T) {
	if n, _ := f.unsigned(t, uint64(*p), *p != 0); !f.writing {
		*p = T(n)
	}
}

func required[T unsigned](f *fields, t Type, p *T) {
	if n, set := f.unsigned(t, uint64(*p), true); !f.writing {
		*p = T(n)
		f.require(set)
	}
}

func optional[T unsigned](f *fields, t Type, p *Optional[T]) {
	if n, set := f.unsigned(t, uint64(p.Value), p.Set); !f.writing {
		*p = Optional[T]{T(n), set}
	}
}

// flag is written even when it is false, unless it ends the list.
func (f *fields) flag(p *bool) {
	switch {
	case !f.writing:
		v, ok := f.next(), false
		*p, ok = v.Bool()
		f.expect(v, ok, TypeBool)
	case *p:
		f.put(append(f.buf, codeTrue))
	default:
		f.index++
		f.buf = append(f.buf, codeFalse)
	}
}

func (f *fields) role(p *Role) {
	if f.writing {
		f.put(append(f.buf, boolCode(bool(*p))))
		return
	}
	receiver, ok := f.next().Bool()
	*p = Role(receiver)
	f.require(ok)
}

func (f *fields) timestamp(p *Optional[int64]) {
	switch {
	case !f.writing:
		v := f.next()
		p.Value, p.Set = v.Timestamp()
		f.expect(v, p.Set, TypeTimestamp)
	case p.Set:
		f.put(appendTimestamp(f.buf, p.Value))
	default:
		f.putNull()
	}
}

// bytes does a binary or a text in place. It is null if it is nil.
func (f *fields) bytes(code byte, p *[]byte) {
	switch {
	case !f.writing:
		v, ok := f.next(), false
		*p, ok = v.Bytes()
		f.expect(v, ok, formats[code].typ)
	case *p != nil:
		f.put(appendSized(f.buf, code, *p))
	default:
		f.putNull()
	}
}

// text is null if it is "".
func (f *fields) text(code byte, p *string) {
	switch {
	case !f.writing:
		var b []byte
		f.bytes(code, &b)
		*p = string(b)
	case *p != "":
		f.put(appendSized(f.buf, code, *p))
	default:
		f.putNull()
	}
}

// name is a string that is written even if it is "".
func (f *fields) name(p *string) {
	if f.writing {
		f.put(appendSized(f.buf, codeString8, *p))
	} else {
		f.text(codeString8, p)
	}
}

// maxSymbols bounds a list of capabilities, locales or mechanisms.
const maxSymbols = 256

// symbols is one symbol, or an array of them.
func (f *fields) symbols(p *[]string) {
	if f.writing {
		if len(*p) == 0 {
			f.putNull()
		} else {
			f.put(append(f.buf, Symbols(*p...)...))
		}
		return
	}
	v := f.next()
	if name, ok := v.Bytes(); ok {
		*p = []string{string(name)}
		return
	}
	f.expect(v, v.Type() == TypeArray || v.Type() == TypeList, TypeSymbol)
	for item := range v.Items() {
		if len(*p) == maxSymbols {
			f.fail(malformed("field %d of %s has more than %d symbols", f.index, f.of, maxSymbols))
			return
		}
		*p = append(*p, item.Text())
	}
}

// value is a field of any type.
func (f *fields) value(p *Value) {
	switch {
	case !f.writing:
		*p = f.next()
		f.fail(p.Validate(MaxDepth))
	case p.IsNull():
		f.putNull()
	default:
		f.put(append(f.buf, *p...))
	}
}

func (f *fields) mapValue(p *Value) {
	if f.value(p); !f.writing {
		f.expect(*p, p.Type() == TypeMap, TypeMap)
	}
}

// composite is a type that is a described list.
type composite interface {
	descriptor() Descriptor
	fields(*fields)
}

func parseComposite(v Value, c composite) error {
	var f fields
	f.beginRead(v, c.descriptor())
	c.fields(&f)
	return f.err
}

func appendComposite(dst []byte, c composite) []byte {
	var f fields
	f.beginWrite(dst, c.descriptor())
	c.fields(&f)
	return f.written()
}

// nested is a composite that is null if it is nil.
func nested[T any, P interface {
	*T
	composite
}](f *fields, p *P) {
	switch {
	case !f.writing:
		if v := f.next(); v != nil {
			*p = new(T)
			f.fail(parseComposite(v, *p))
		}
	case *p != nil:
		f.put(appendComposite(f.buf, *p))
	default:
		f.putNull()
	}
}
