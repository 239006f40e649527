package wire

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is a string in Java's modified UTF-8, in which NUL takes two bytes, and a
// character above U+FFFF is two surrogates of three bytes each. Nil is null.
type Text []byte

// NewText converts a string.
func NewText(s string) Text { return FromUTF8(append([]byte{}, s...)) }

// FromUTF8 borrows b if that needs no change. What is not UTF-8 becomes U+FFFD.
func FromUTF8(b []byte) Text {
	if utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return r == 0 || r > 0xFFFF }) {
		return b
	}
	t := make(Text, 0, len(b)+8)
	for _, r := range string(b) {
		switch high, low := utf16.EncodeRune(r); {
		case r == 0:
			t = append(t, 0xC0, 0x80)
		case r > 0xFFFF:
			t = appendSurrogate(appendSurrogate(t, high), low)
		default:
			t = utf8.AppendRune(t, r)
		}
	}
	return t
}

func appendSurrogate(t Text, r rune) Text {
	return append(t, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// surrogate gives the one that t begins with, or 0.
func (t Text) surrogate() rune {
	if len(t) < 3 || t[0] != 0xED || t[1]&0xE0 != 0xA0 {
		return 0
	}
	return 0xD000 | rune(t[1]&0x3F)<<6 | rune(t[2]&0x3F)
}

// UTF8 borrows t if that needs no change. Half a surrogate pair becomes U+FFFD.
func (t Text) UTF8() []byte {
	if utf8.Valid(t) {
		return t
	}
	b := make([]byte, 0, len(t))
	for len(t) > 0 {
		r, size := utf8.DecodeRune(t)
		if high := t.surrogate(); high != 0 {
			if r, size = utf16.DecodeRune(high, t[3:].surrogate()), 3; r != utf8.RuneError {
				size = 6
			}
		} else if bytes.HasPrefix(t, []byte{0xC0, 0x80}) {
			r, size = 0, 2
		}
		b, t = utf8.AppendRune(b, r), t[size:]
	}
	return b
}

func (t Text) String() string { return string(t.UTF8()) }

// Cut gives the start of t, of whole characters and at most n bytes.
func (t Text) Cut(n int) Text {
	if len(t) <= n {
		return t
	}
	for n > 0 && !utf8.RuneStart(t[n]) {
		n--
	}
	return t[:n]
}
