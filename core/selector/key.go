package selector

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"
)

// A key combines at most this many names. Past maxKeyHashes, a further name that
// has several values is left out of it.
const (
	maxKeyNames  = 3
	maxKeyHashes = 256
)

// Key is a condition that every message which a selector matches must meet, in a
// form that can be looked up: one of the hashes that Shape gives for the message
// is among Hashes. `id = 'a' AND n > 5` has the key `id = 'a'`. Hashes hold only
// within one process.
type Key struct {
	Shape  *Shape   // nil if the selector has no key
	Hashes []uint64 // ascending

	// filings is where a Set keeps the selector. It can have some without a Shape,
	// since a Set also finds ranges, and each side of an OR by itself.
	filings []filing
}

// Shape is the names that a key looks at. Selectors that differ only in their
// literals have equal shapes.
type Shape struct {
	parts []keyPart
	text  string
}

// keyPart is a name's whole value, or if prefix is set that many bytes of its text.
type keyPart struct {
	name   string
	prefix int
}

// String is the same for equal shapes, and "" for a nil one.
func (s *Shape) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// Key finds the selector's key. It comes from =, IN and a LIKE that starts with
// plain text, joined by AND or OR, on the names for which usable is true.
func (s *Selector) Key(usable func(name string) bool) Key {
	key := keyOf(s.root, usable).complete()
	key.filings = filingsOf(s.root, usable)
	return key
}

// AppendHashes appends the hashes of a message, which may be none. There are several
// where untyped text could also be compared as a number or a boolean.
func (s *Shape) AppendHashes(dst []uint64, src Source) []uint64 {
	start := len(dst)
	dst = append(dst, 0)
	for _, part := range s.parts {
		var room [2]uint64
		alternatives, sums := part.appendHashes(room[:0], src.Lookup(part.name)), len(dst)
		for _, sum := range dst[start:sums] {
			for _, hash := range alternatives {
				dst = append(dst, sum+hash)
			}
		}
		dst = slices.Delete(dst, start, sums)
	}
	return dst
}

var keySeed = maphash.MakeSeed()

func (p keyPart) appendHashes(dst []uint64, v Value) []uint64 {
	if v.isText() && len(v.text) >= p.prefix {
		dst = append(dst, p.hash(kindString, maphash.Bytes(keySeed, v.text[:cmp.Or(p.prefix, len(v.text))])))
	}
	if p.prefix > 0 {
		return dst
	}
	if n := v.asNumber(); n.isNumber() {
		dst = append(dst, p.hash(kindFloat, math.Float64bits(n.float()+0))) // -0 + 0 is 0
	} else if b := v.asBool(); b.kind == kindBool {
		dst = append(dst, p.hash(kindBool, b.bits))
	}
	return dst
}

func (p keyPart) hash(k kind, bits uint64) uint64 {
	return maphash.Comparable(keySeed, [...]uint64{maphash.String(keySeed, p.name), uint64(k), bits})
}

// partialKey is the key of one condition. Its parts are sorted, and nil if it has none.
type partialKey struct {
	parts  []keyPart
	hashes []uint64
}

func (k partialKey) complete() Key {
	if k.parts == nil {
		return Key{}
	}
	var text strings.Builder
	for _, part := range k.parts {
		fmt.Fprintf(&text, "%q%d", part.name, part.prefix)
	}
	slices.Sort(k.hashes)
	return Key{Shape: &Shape{k.parts, text.String()}, Hashes: slices.Compact(k.hashes)}
}

func keyOf(c condition, usable func(string) bool) partialKey {
	single := func(part keyPart, values ...Value) (k partialKey) {
		if usable(part.name) {
			k.parts = []keyPart{part}
			for _, v := range values {
				k.hashes = part.appendHashes(k.hashes, v)
			}
		}
		return k
	}
	switch c := c.(type) {
	case *comparison:
		for _, sides := range [...][2]expression{{c.left, c.right}, {c.right, c.left}} {
			id, isName := sides[0].(*identifier)
			if l, isLiteral := sides[1].(*literal); isName && isLiteral && c.op == tokenEqual && l.value.kind != kindNull {
				return single(keyPart{name: id.name}, l.value)
			}
		}
	case isTrue:
		if id, isName := c.of.(*identifier); isName {
			return single(keyPart{name: id.name}, Bool(true))
		}
	case *inSet:
		var values []Value
		for text := range c.set {
			values = append(values, String([]byte(text)))
		}
		return single(keyPart{name: c.name}, values...)
	case *like:
		if pieces := c.pattern[0].pieces; len(pieces) > 0 && len(pieces[0].literal) > 0 {
			return single(keyPart{c.name, len(pieces[0].literal)}, String(pieces[0].literal))
		}
	case *textLike:
		if id, isName := c.subject.(*identifier); isName {
			return keyOf(&like{id.name, c.pattern}, usable)
		}
	case allOf:
		return keyOfAll(c, usable)
	case anyOf:
		return keyOfAny(c, usable)
	}
	return partialKey{}
}

// keyOfAll joins the terms' keys, because the first alone may be the same for all
// consumers, as in `kind = 'reply' AND id = 'a'`.
func keyOfAll(terms allOf, usable func(string) bool) (all partialKey) {
	for _, term := range terms {
		switch k := keyOf(term, usable); {
		case all.parts == nil:
			all = k
		case k.parts != nil && len(all.parts)+len(k.parts) <= maxKeyNames && (len(k.hashes) == 1 || len(all.hashes)*len(k.hashes) <= maxKeyHashes):
			var sums []uint64
			for _, a := range all.hashes {
				for _, b := range k.hashes {
					sums = append(sums, a+b)
				}
			}
			all = partialKey{append(all.parts, k.parts...), sums}
		}
	}
	slices.SortFunc(all.parts, func(a, b keyPart) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.prefix, b.prefix)) })
	return all
}

// keyOfAny needs a key of one shape from every term.
func keyOfAny(terms anyOf, usable func(string) bool) (union partialKey) {
	for i, term := range terms {
		k := keyOf(term, usable)
		if k.parts == nil || i > 0 && !slices.Equal(k.parts, union.parts) {
			return partialKey{}
		}
		union = partialKey{k.parts, append(union.hashes, k.hashes...)}
	}
	return union
}
