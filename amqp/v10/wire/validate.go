package wire

import (
	"errors"
	"math"
)

// MaxDepth caps the nesting that Validate follows, whatever a caller allows, so that
// no input can exhaust the stack.
const MaxDepth = 1000

// ErrTooDeep says that values are nested beyond a limit.
var ErrTooDeep = errors.New("values are nested too deeply (max-nesting)")

// Validate checks all of the encoding. It allows maxDepth levels of lists, maps,
// arrays and described values, and takes time in proportion to the bytes.
func (v Value) Validate(maxDepth int) error {
	if len(v) == 0 {
		return nil
	}
	rest, err := validateFirst(v, min(maxDepth, MaxDepth))
	if err == nil && len(rest) > 0 {
		return malformed("%d bytes follow a value", len(rest))
	}
	return err
}

var errCutShort = malformed("a value is cut short")

// validateFirst checks the value that b begins with.
func validateFirst(b []byte, levels int) (rest []byte, err error) {
	if len(b) == 0 {
		return nil, errCutShort
	}
	if b[0] != codeDescribed {
		return validateEncoding(b[0], b[1:], levels)
	}
	if levels <= 0 {
		return nil, ErrTooDeep
	}
	if rest, err = validateFirst(b[1:], levels-1); err != nil {
		return nil, err
	}
	return validateFirst(rest, levels-1)
}

// validateEncoding checks what follows a format code.
func validateEncoding(code byte, b []byte, levels int) (rest []byte, err error) {
	f := formats[code]
	size, width := f.span(b), int(f.width)
	switch {
	case f.typ == TypeInvalid:
		return nil, malformed("the format code 0x%02x does not exist", code)
	case size < 0 || f.typ >= TypeList && size < 2*width:
		return nil, errCutShort
	case f.typ < TypeList:
		return b[size:], nil
	case levels <= 0:
		return nil, ErrTooDeep
	}
	count, items := number(b[width:2*width]), b[2*width:size]
	switch {
	case f.typ == TypeArray:
		items, err = validateArray(count, items, levels-1)
	case f.typ == TypeMap && count%2 != 0:
		err = malformed("a map has a key without a value")
	default:
		for ; count > 0 && err == nil; count-- {
			items, err = validateFirst(items, levels-1)
		}
	}
	if err == nil && len(items) > 0 {
		err = malformed("a %s is %d bytes longer than its elements", f.typ, len(items))
	}
	return b[size:], err
}

func validateArray(count uint64, b []byte, levels int) (rest []byte, err error) {
	for len(b) > 0 && b[0] == codeDescribed {
		if b, err = validateFirst(b[1:], levels); err != nil {
			return nil, err
		}
	}
	a, err := newArray(count, b)
	if err != nil || formats[a.code].width == 0 {
		return a.rest, err
	}
	for ; count > 0 && err == nil; count-- {
		a.rest, err = validateEncoding(a.code, a.rest, levels)
	}
	return a.rest, err
}

// array reads the elements of an array, which share one format code.
type array struct {
	rest  []byte
	count uint64
	code  byte
}

// maxEmptyElements bounds an array whose elements take no bytes, such as one of nulls.
// Otherwise ten bytes could stand for billions of values.
const maxEmptyElements = math.MaxUint8

// newArray takes b from the format code on.
func newArray(count uint64, b []byte) (array, error) {
	switch {
	case len(b) == 0 && count == 0: // some clients give an empty array no code
		return array{code: codeNull}, nil
	case len(b) == 0:
		return array{}, errCutShort
	case formats[b[0]].typ == TypeInvalid:
		return array{}, malformed("the format code 0x%02x does not exist", b[0])
	case formats[b[0]].width == 0 && count > maxEmptyElements:
		return array{}, malformed("an array has %d elements of no size, and the limit is %d", count, maxEmptyElements)
	}
	return array{rest: b[1:], count: count, code: b[0]}, nil
}

func (v Value) array() (array, error) {
	count, b, ok := v.contents()
	for ok && len(b) > 0 && b[0] == codeDescribed {
		_, b, ok = Cut(b[1:])
	}
	if !ok {
		return array{}, errCutShort
	}
	return newArray(count, b)
}

func (a *array) next() (element []byte, ok bool) {
	n := formats[a.code].span(a.rest)
	if n < 0 {
		return nil, false
	}
	element, a.rest = a.rest[:n], a.rest[n:]
	return element, true
}
