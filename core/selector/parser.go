package selector

import "slices"

// parser descends this grammar, from the loosest binding to the tightest:
//
//	or        = and { OR and }
//	and       = not { AND not }
//	not       = NOT not | predicate
//	predicate = sum [ compare sum | [NOT] BETWEEN sum AND sum | IS [NOT] NULL
//	                | [NOT] IN "(" string { "," string } ")"
//	                | [NOT] LIKE string [ ESCAPE string ] ]
//	sum       = product { ("+" | "-") product }
//	product   = signed { ("*" | "/" | "%") signed }
//	signed    = ("+" | "-") signed | primary
//	primary   = name | string | number | TRUE | FALSE | "(" or ")" | an AMQP filter
//
// The first error is kept and the parser then sees only the end of the input,
// so every rule unwinds without checking. What they return is thrown away.
type parser struct {
	text            string
	tokens          []token // unread; the last is tokenEnd
	depth, maxDepth int
	err             error
	traits
}

// class is what the text alone tells about an operand's type.
type class uint8

const (
	className class = iota // its type depends on the message
	classCondition
	classNumber
	classString
)

func (c class) String() string {
	return [...]string{"a name", "a condition", "a number", "a string"}[c]
}

// operand is a parsed part of the selector.
type operand struct {
	expression
	class  class
	offset int
}

func conditionOperand(c condition, offset int) operand {
	return operand{outcome{c}, classCondition, offset}
}

func (p *parser) selector() (condition, error) {
	if p.at(tokenEnd) {
		return allOf{}, nil
	}
	root := p.or()
	p.expect(tokenEnd, "an operator or the end")
	return p.condition(root), p.err
}

func (p *parser) or() operand {
	return p.junction(tokenOr, p.and, p.condition, func(terms []condition) condition { return anyOf(terms) })
}

func (p *parser) and() operand {
	return p.junction(tokenAnd, p.not, p.condition, func(terms []condition) condition { return allOf(terms) })
}

func (p *parser) junction(op tokenKind, term func() operand, asCondition func(operand) condition, join func([]condition) condition) operand {
	first := term()
	if !p.at(op) {
		return first
	}
	terms := []condition{asCondition(first)}
	for p.accept(op) {
		terms = append(terms, asCondition(term()))
	}
	return conditionOperand(join(terms), first.offset)
}

func (p *parser) not() operand {
	if !p.at(tokenNot) {
		return p.predicate()
	}
	op := p.next()
	return conditionOperand(negation{p.condition(p.afterPrefix(op, p.not))}, op.offset)
}

// afterPrefix parses the operand of NOT or a sign. "NOT (" is one level of
// nesting and not two.
func (p *parser) afterPrefix(op token, rule func() operand) operand {
	if p.at(tokenOpen) {
		return rule()
	}
	return p.nested(op, rule)
}

func (p *parser) nested(opener token, rule func() operand) operand {
	if p.depth == p.maxDepth {
		p.fail(opener.offset, "it is nested more than %d deep (max-nesting)", p.maxDepth)
		return operand{}
	}
	p.depth++
	inner := rule()
	p.depth--
	return inner
}

// condition checks that o can be true or false.
func (p *parser) condition(o operand) condition {
	p.require(o, classCondition)
	if wrapped, ok := o.expression.(outcome); ok {
		return wrapped.of
	}
	return isTrue{o.expression}
}

// number checks that o can be a number.
func (p *parser) number(o operand) expression {
	p.require(o, classNumber)
	return o.expression
}

func (p *parser) require(o operand, want class) {
	if o.class != want && o.class != className {
		p.fail(o.offset, "expected %v, found %v", want, o.class)
	}
}

func (p *parser) at(kinds ...tokenKind) bool { return slices.Contains(kinds, p.tokens[0].kind) }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(kind tokenKind) bool {
	found := p.at(kind)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(kind tokenKind, what string) (token, bool) {
	t := p.next()
	if t.kind != kind {
		p.unexpected(t, what)
	}
	return t, t.kind == kind
}

func (p *parser) unexpected(t token, what string) {
	p.fail(t.offset, "expected %s, found %v", what, t)
}

func (p *parser) fail(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.text, offset, format, args...)
		p.tokens = p.tokens[len(p.tokens)-1:]
	}
}
