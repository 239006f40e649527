// Package selector compiles and evaluates JMS message selectors. It owns the
// language and its three-valued logic; the caller's Source decides what each
// name means. It is not offered as Go API.
//
// A selector may hold SQL filters of AMQP 1.0, which have a grammar and a logic of
// their own: see FromAMQP.
//
// A Selector is immutable. Chains of AND, OR and arithmetic are held as lists,
// so the stack grows only with the nesting that Limits bounds.
package selector

import (
	"fmt"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/fault"
)

// depthCeiling protects the stack whatever Limits allows.
const depthCeiling = 1000

// Limits bounds what Compile accepts.
type Limits struct {
	MaxLength int // in bytes; 0 is no limit
	MaxDepth  int // of parentheses, NOT and signs; 0, or anything over 1000, is 1000
}

// Source gives a message's fields and properties by name.
type Source interface {
	// Lookup gives the zero Value for a name that the message lacks. The name may
	// stand for a Field: see FieldNamed.
	Lookup(name string) Value
}

// Selector is a compiled selector.
type Selector struct {
	text string
	root condition
	traits
}

// traits is what the parser has seen.
type traits struct{ hasFilter, readsClock bool }

// Compile parses text. As in JMS, a blank selector matches every message. An
// error is a *fault.Error that gives a position, in characters from 1.
func Compile(text string, l Limits) (*Selector, error) {
	if l.MaxLength > 0 && len(text) > l.MaxLength {
		return nil, errorAt(text, l.MaxLength, "it is %d bytes long and the limit is %d (max-selector)", len(text), l.MaxLength)
	}
	if l.MaxDepth <= 0 || l.MaxDepth > depthCeiling {
		l.MaxDepth = depthCeiling
	}
	tokens, err := tokenize(text, false)
	if err != nil {
		return nil, err
	}
	p := parser{text: text, tokens: tokens, maxDepth: l.MaxDepth}
	root, err := p.selector()
	if err != nil {
		return nil, err
	}
	return &Selector{text: text, root: root, traits: p.traits}, nil
}

// Match reports whether the selector is true, and neither false nor unknown,
// for src. It is safe for concurrent use.
func (s *Selector) Match(src Source) bool { return s.root.test(src) == yes }

// HasAMQPFilter says whether a part of the selector came from FromAMQP.
func (s *Selector) HasAMQPFilter() bool { return s.hasFilter }

// ReadsClock says whether Match can change its answer for a message that has not changed.
func (s *Selector) ReadsClock() bool { return s.readsClock }

// String gives the text that was compiled.
func (s *Selector) String() string { return s.text }

func errorAt(text string, offset int, format string, args ...any) error {
	position := utf8.RuneCountInString(text[:offset]) + 1
	return fault.New(fault.InvalidSelector, "invalid selector at position %d: %s", position, fmt.Sprintf(format, args...))
}
